package admin

import (
	"time"

	"vendloop/outbox/webhook"
	"vendloop/platform/access"
	"vendloop/platform/each"
	"vendloop/platform/page"
	"vendloop/web"
)

// secret is shown once.
type secret struct {
	Kind       string // key, invitation, webhook or machine
	For, Value string
	ExpiresAt  time.Time
	Back       string
}

func (c *call) invitation(made access.Invitation, err error) (secret, error) {
	return secret{"invitation", made.User.Name, web.InvitationLink(c.PublicURL, made), made.ExpiresAt, "/users"}, err
}

func (p *Pages) accessRoutes() {
	p.userRoutes()

	show(p, "/keys", access.Administer, "keys", func(c *call) ([]access.Key, error) { return c.Keys.List(c.ctx) })

	p.reveal("/keys", access.Administer, "issue-key", func(c *call) (secret, error) {
		f := c.form()
		key, value, err := c.Keys.Issue(c.ctx, f.narrow("client"), access.Role(f.text("role")))
		return secret{Kind: "key", For: key.Client, Value: value, Back: "/keys"}, err
	})

	p.act("/keys/{id}/revoke", access.Administer, "revoke-key", func(c *call) (string, error) { return "", c.Keys.Revoke(c.ctx, c.id()) })

	show(p, "/webhooks", access.Administer, "webhooks", func(c *call) ([]webhook.Endpoint, error) { return c.Hooks.List(c.ctx) })

	p.reveal("/webhooks", access.Administer, "add-webhook", func(c *call) (secret, error) {
		f := c.form()
		events := each.Map(f.values["events"], func(name string) webhook.Family { return webhook.Family(name) })
		endpoint, err := c.Hooks.Add(c.ctx, webhook.Subscription{URL: f.text("url"), Client: f.narrow("client"), Events: events})
		return secret{Kind: "webhook", For: endpoint.URL, Value: endpoint.Secret, Back: "/webhooks"}, err
	})

	p.act("/webhooks/{id}/remove", access.Administer, "remove-webhook", func(c *call) (string, error) { return "", c.Hooks.Remove(c.ctx, c.id()) })

	show(p, "/changes", access.Administer, "changes", func(c *call) (page.Of[access.Change], error) {
		f := c.form()
		return c.Changes.List(c.ctx, access.ChangeFilter{Actor: f.text("actor"), Action: f.text("action")}, c.page())
	})
}

func (p *Pages) userRoutes() {
	type users struct {
		Users []access.User
		Roles []access.Role
	}
	show(p, "/users", access.Administer, "users", func(c *call) (users, error) {
		all, err := c.Staff.Users(c.ctx)
		return users{all, access.StaffRoles()}, err
	})

	p.reveal("/users", access.Administer, "add-user", func(c *call) (secret, error) {
		f := c.form()
		return c.invitation(c.Staff.Add(c.ctx, f.narrow("name"), access.Role(f.text("role"))))
	})

	p.reveal("/users/{id}/invitation", access.Administer, "invite-user", func(c *call) (secret, error) { return c.invitation(c.Staff.Invite(c.ctx, c.id())) })

	p.act("/users/{id}", access.Administer, "patch-user", func(c *call) (string, error) {
		var patch access.UserPatch
		f := c.form()
		if f.checked("role") {
			patch.Role = new(access.Role(f.text("role")))
		}
		if f.checked("disabled") {
			patch.Disabled = new(f.text("disabled") == "true")
		}
		_, err := c.Staff.Change(c.ctx, c.caller, c.id(), patch)
		return "", err
	})

	p.act("/users/{id}/sessions/end", access.Administer, "end-sessions", func(c *call) (string, error) { return "", c.Staff.EndSessions(c.ctx, c.id()) })
}
