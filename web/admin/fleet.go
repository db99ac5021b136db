package admin

import (
	"cmp"
	"html/template"

	"vendloop/device"
	"vendloop/platform/access"
	"vendloop/platform/page"
	"vendloop/platform/refusal"
	"vendloop/reconcile/report"
	"vendloop/stock"
	"vendloop/web/shop"
)

// A sheet of stickers has this many; a link leads to the next.
const stickersPerSheet = 48

type sticker struct {
	device.Machine
	URL string
	QR  template.HTML
}

type stickers struct {
	page.Of[sticker]
	ShopEnabled bool
}

func (p *Pages) fleetRoutes() {
	type fleet struct {
		Machines page.Of[report.Machine]
		Routes   []report.Group
	}
	show(p, "/machines", access.Browse, "machines", func(c *call) (data fleet, err error) {
		f := c.form()
		filter := report.FleetFilter{Search: f.text("search"), Route: f.values.Get("route"), Only: report.Condition(f.text("only"))}
		if data.Machines, err = c.Reports.Machines(c.ctx, filter, c.page()); err == nil {
			data.Routes, err = c.Reports.Routes(c.ctx)
		}
		return data, err
	})

	p.reveal("/machines", access.Manage, "install-machine", func(c *call) (secret, error) {
		id := c.form().narrow("machine")
		installed, err := c.Life.Install(c.ctx, c.deed(), id, c.form().profile(device.Profile{}))
		shown := login(id, installed.Login)
		shown.Back = "/machines/" + id
		return shown, err
	})

	show(p, "/machines/{machine}/qr", access.Browse, "stickers", func(c *call) (stickers, error) {
		machine, err := c.Fleet.Machine(c.ctx, c.param("machine"))
		if err != nil {
			return stickers{}, err
		}
		return c.stickers(page.Of[device.Machine]{Items: []device.Machine{machine}})
	})

	show(p, "/routes/qr", access.Browse, "stickers", func(c *call) (stickers, error) {
		machines, err := c.Fleet.Machines(c.ctx, device.Filter{Route: c.r.FormValue("route")}, page.Request{Cursor: c.page().Cursor, Limit: stickersPerSheet})
		if err != nil {
			return stickers{}, err
		}
		return c.stickers(machines)
	})

	show(p, "/products", access.Inspect, "products", func(c *call) (page.Of[stock.Product], error) {
		return c.Stock.Products(c.ctx, c.page())
	})

	p.act("/products", access.Manage, "put-product", func(c *call) (string, error) {
		id := c.form().narrow("product")
		if _, err := c.Stock.Product(c.ctx, id); !refusal.Is(err, refusal.NotFound) {
			return "", cmp.Or(err, refusal.Of("product", refusal.WrongState, "is taken"))
		}
		return "", c.Stock.PutProduct(c.ctx, stock.Product{ID: id, Name: c.form().text("name")})
	})

	p.act("/products/{product}", access.Manage, "put-product", func(c *call) (string, error) {
		return "", c.Stock.PutProduct(c.ctx, stock.Product{ID: c.param("product"), Name: c.form().text("name")})
	})
}

func (f *form) profile(profile device.Profile) device.Profile {
	edit(f, "name", &profile.Name, f.text)
	edit(f, "site", &profile.Site, f.text)
	edit(f, "route", &profile.Route, f.text)
	edit(f, "test", &profile.Test, f.checked)
	return profile
}

func (c *call) stickers(machines page.Of[device.Machine]) (stickers, error) {
	sheet := stickers{page.Of[sticker]{Next: machines.Next}, c.Settings.Now().ShopEnabled}
	for _, machine := range machines.Items {
		link := shop.URL(c.PublicURL, machine.ID)
		qr, err := shop.QR(link)
		if err != nil {
			return sheet, err
		}
		sheet.Items = append(sheet.Items, sticker{machine, link, qr})
	}
	return sheet, nil
}
