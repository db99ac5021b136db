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
	formatVerb  = regexp.MustCompile(`%(\.\d)?[sdqvwf]`)
	placeholder = regexp.MustCompile(`\{\d!?\}`)
)

// sentence knows what one format can print.
type sentence struct {
	english *regexp.Regexp
	// With {1} for the first value as it is, or {1!} where that is a sentence itself.
	translation string
}

func sentencesOf(translations map[string]string) (sentences []sentence) {
	// The longest first, since a short format can match what a longer one printed.
	for _, format := range slices.SortedFunc(maps.Keys(translations), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }) {
		var pattern strings.Builder
		verbs := formatVerb.FindAllString(format, -1)
		for i, text := range formatVerb.Split(format, -1) {
			pattern.WriteString(regexp.QuoteMeta(strings.ReplaceAll(text, "%%", "%")))
			if i < len(verbs) && verbs[i] == "%d" {
				pattern.WriteString(`(-?\d+)`)
			} else if i < len(verbs) {
				pattern.WriteString(`(.+?)`)
			}
		}
		sentences = append(sentences, sentence{regexp.MustCompile("^" + pattern.String() + "$"), translations[format]})
	}
	return sentences
}

// Say translates a refusal, a finding or anything else that a module has put into English, and may
// have stored so. What the site has no translation for stays as it is.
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
			return values[i]
		})
	}
	return english
}
