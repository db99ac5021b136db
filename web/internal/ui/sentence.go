package ui

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	formatVerb  = regexp.MustCompile(`%\+?(\.\d)?[sdqvwf]`)
	printedBy   = map[string]string{"%d": `(-?\d+)`, "%q": `("(?:[^"\\]|\\.)*")`}
	placeholder = regexp.MustCompile(`\{\d[!$]?\}`)
)

// sentence knows what one format can print.
type sentence struct {
	english     *regexp.Regexp
	translation string
}

func sentencesOf(translations map[string]Term, language int) (sentences []sentence) {
	// The longest first, since a short format can match what a longer one printed.
	for _, format := range slices.SortedFunc(maps.Keys(translations), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }) {
		if translations[format][language] == "" {
			continue
		}
		var pattern strings.Builder
		verbs := formatVerb.FindAllString(format, -1)
		for i, text := range formatVerb.Split(format, -1) {
			pattern.WriteString(regexp.QuoteMeta(strings.ReplaceAll(text, "%%", "%")))
			if i < len(verbs) {
				pattern.WriteString(cmp.Or(printedBy[verbs[i]], `(.+?)`))
			}
		}
		sentences = append(sentences, sentence{regexp.MustCompile("^" + pattern.String() + "$"), translations[format][language]})
	}
	return sentences
}

// Say rewords a refusal, a finding or anything else that a module has put into English, and may
// have stored so. What the site has no wording for stays as it is.
func (v *Voice) Say(english string) string {
	for _, s := range v.sentences {
		values := s.english.FindStringSubmatch(english)
		if values == nil {
			continue
		}
		return placeholder.ReplaceAllStringFunc(s.translation, func(mark string) string {
			i, _ := strconv.Atoi(mark[1:2])
			if strings.Contains(mark, "!") && values[i] != english {
				return v.Say(values[i])
			}
			if amount, err := strconv.ParseInt(values[i], 10, 64); err == nil && strings.Contains(mark, "$") {
				return v.Money(amount)
			}
			return values[i]
		})
	}
	return english
}
