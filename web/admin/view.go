package admin

import (
	"encoding/json"
	"html/template"
	"slices"
	"strings"
	"time"

	"vendloop/platform/access"
	"vendloop/platform/ident"
	"vendloop/platform/money"
	"vendloop/platform/refusal"
	"vendloop/web"
	"vendloop/web/internal/ui"
)

// view is what every template is given.
type view struct {
	c *call
	// Data is the page's own.
	Data any
	// Done is the action that has just succeeded, if one has.
	Done string
	// Refused is what is wrong with the page's filters, if anything is.
	Refused *refusal.Error
}

// User is the zero User on the pages that need no login.
func (v view) User() access.User { return v.c.user }

func (v view) Can(right access.Right) bool { return v.c.caller.Can(right) }

func (v view) At(path string) bool { return v.c.path() == path }

func (v view) Query(name string) string { return v.c.r.URL.Query().Get(name) }

// With is a link to this page with some parameters changed, each a name and a value, and from the top of its list.
func (v view) With(changes ...string) template.URL {
	query := v.c.r.URL.Query()
	query.Del("cursor")
	query.Del("lang")
	for change := range slices.Chunk(changes, 2) {
		query.Set(change[0], change[1])
	}
	return template.URL("?" + query.Encode())
}

// More is the link to the next part of this page's list, or empty at its end.
func (v view) More(cursor string) template.URL {
	if cursor == "" {
		return ""
	}
	return v.With("cursor", cursor)
}

func (v view) Other() ui.Switch { return v.c.Other(v.c.r) }

// place is an entry of the menu.
type place struct {
	Name, Path string
	needs      access.Right
	Current    bool
}

// Each section's first place that the user may see stands for it in the menu, and all are its tabs.
var sections = []struct {
	name   string
	places []place
}{
	{"morning", []place{{Name: "morning", Path: "/", needs: access.Inspect}}},
	{"machines", []place{{Name: "machines", Path: "/machines", needs: access.Browse}}},
	{"routes", []place{{Name: "routes", Path: "/routes", needs: access.Browse}}},
	{"orders", []place{
		{Name: "orders", Path: "/orders", needs: access.Inspect},
		{Name: "refunds", Path: "/refunds", needs: access.Inspect},
		{Name: "strays", Path: "/stray-payments", needs: access.Inspect},
	}},
	{"sales", []place{{Name: "sales", Path: "/sales", needs: access.Inspect}}},
	{"reconciliation", []place{
		{Name: "passes", Path: "/reconciliation", needs: access.Inspect},
		{Name: "findings", Path: "/findings", needs: access.Inspect},
		{Name: "parked", Path: "/parked-messages", needs: access.Inspect},
		{Name: "bags", Path: "/cash-bags", needs: access.Inspect},
		{Name: "statements", Path: "/statements", needs: access.Inspect},
	}},
	{"planogram", []place{
		{Name: "planogram", Path: "/planogram", needs: access.Inspect},
		{Name: "products", Path: "/products", needs: access.Inspect},
	}},
	{"promotions", []place{{Name: "promotions", Path: "/promotions", needs: access.Inspect}}},
	{"settings", []place{
		{Name: "limits", Path: "/settings", needs: access.Inspect},
		{Name: "rules", Path: "/rules", needs: access.Inspect},
		{Name: "users", Path: "/users", needs: access.Administer},
		{Name: "keys", Path: "/keys", needs: access.Administer},
		{Name: "webhooks", Path: "/webhooks", needs: access.Administer},
		{Name: "changes", Path: "/changes", needs: access.Administer},
	}},
}

type menu struct{ Sections, Tabs []place }

func (v view) Menu() (m menu) {
	first, _, _ := strings.Cut(strings.TrimPrefix(v.c.path(), "/"), "/")
	for _, section := range sections {
		places := slices.DeleteFunc(slices.Clone(section.places), func(p place) bool { return !v.Can(p.needs) })
		if len(places) == 0 {
			continue
		}
		here := slices.IndexFunc(places, func(p place) bool { return p.Path == "/"+first })
		m.Sections = append(m.Sections, place{Name: section.name, Path: places[0].Path, Current: here >= 0})
		if here >= 0 && len(places) > 1 {
			places[here].Current, m.Tabs = true, places
		}
	}
	return m
}

const shortID = 8

func funcs(modules web.Modules) func(*ui.Voice) template.FuncMap {
	return func(voice *ui.Voice) template.FuncMap {
		return template.FuncMap{
			"Key":      func() string { return ident.Random().String() },
			"Short":    func(id ident.ID) string { return id.String()[:shortID] },
			"List":     func(items ...string) []string { return items },
			"Int":      func(n int) int64 { return int64(n) },
			"Zone":     modules.Deployment.TimeZone.String,
			"Currency": func() string { return modules.Deployment.Currency },
			"Ago":      func(t time.Time) string { return ago(voice, modules.Postgres.Now().Sub(t)) },
			"Local":    func(t time.Time) string { return t.In(modules.Deployment.TimeZone).Format(localTime) },
			"Reason":   func(refused *refusal.Error) string { return reason(voice, refused) },
			"Percent":  func(rate float64) string { return voice.T("%.2f%%", rate*100) },
			"Level": func(level *int64) string {
				if level == nil {
					return ""
				}
				return voice.Number(*level)
			},
			"JSON": func(c chart) (string, error) {
				text, err := json.Marshal(c)
				return string(text), err
			},
			"MoneyIn": func(currency string, amount int64) string {
				if currency == "" || currency == modules.Deployment.Currency {
					return voice.Money(amount)
				}
				decimals, _ := money.Decimals(currency)
				return currency + " " + money.Format(amount, decimals)
			},
		}
	}
}

func ago(voice *ui.Voice, age time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case age < time.Minute:
		return voice.T("just now")
	case age < time.Hour:
		return voice.T("%d min ago", int64(age/time.Minute))
	case age < 2*day:
		return voice.T("%d h ago", int64(age/time.Hour))
	default:
		return voice.T("%d days ago", int64(age/day))
	}
}
