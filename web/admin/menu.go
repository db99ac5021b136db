package admin

import (
	"slices"
	"strings"

	"vendloop/platform/access"
)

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
