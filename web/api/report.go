package api

import (
	"bytes"
	"context"
	"io"

	"vendloop/platform/access"
	"vendloop/platform/each"
	"vendloop/platform/page"
	"vendloop/reconcile/report"
)

const reportsTag = "Reports"

// fleetMachine has a name of its own, since two schemas cannot share one.
type fleetMachine report.Machine

func (s *server) reportRoutes() {
	route(s, operation{"report-morning", "GET /v1/reports/morning", reportsTag, "List what needs a person, worst first, with today's figures", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, _ *struct{}) (report.Morning, error) {
			return s.Reports.Morning(ctx)
		})

	type fleetInput struct {
		report.FleetFilter
		page.Request
	}
	route(s, operation{"report-fleet", "GET /v1/reports/fleet", reportsTag, "List machines with their fill, faults and last sale", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *fleetInput) (page.Of[fleetMachine], error) {
			found, err := s.Reports.Machines(ctx, in.FleetFilter, in.Request)
			return page.Of[fleetMachine]{Items: each.Map(found.Items, func(m report.Machine) fleetMachine { return fleetMachine(m) }), Next: found.Next}, err
		})

	route(s, operation{"list-routes", "GET /v1/routes", reportsTag, "List routes, with how many machines each has", access.Browse, 0},
		func(ctx context.Context, _ access.Caller, _ *struct{}) (list[report.Group], error) {
			return listOf(s.Reports.Routes(ctx))
		})

	route(s, operation{"list-sites", "GET /v1/sites", reportsTag, "List sites, with how many machines each has", access.Browse, 0},
		func(ctx context.Context, _ access.Caller, _ *struct{}) (list[report.Group], error) {
			return listOf(s.Reports.Sites(ctx))
		})

	route(s, operation{"report-pick-list", "GET /v1/reports/pick-list", reportsTag, "List what to load for a route", access.Browse, 0},
		func(ctx context.Context, _ access.Caller, in *report.PickRequest) (report.PickList, error) {
			return s.Reports.PickList(ctx, *in)
		})

	type searchInput struct {
		report.OrderSearch
		page.Request
	}
	route(s, operation{"find-orders", "GET /v1/reports/orders", reportsTag, "Find orders by machine, time, amount or any number on a receipt", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *searchInput) (report.FoundOrders, error) {
			return s.Reports.FindOrders(ctx, in.OrderSearch, in.Request)
		})

	type salesInput struct {
		report.SalesQuery
		Limit int64 `query:"limit" default:"100" doc:"Rows at most; 0 for all. A report by day always has every day."`
	}
	route(s, operation{"report-sales", "GET /v1/reports/sales", reportsTag, "Report sales by day, site, machine or product", access.Inspect, 0},
		func(ctx context.Context, _ access.Caller, in *salesInput) (report.Sales, error) {
			return s.Reports.Sales(ctx, in.SalesQuery, in.Limit)
		})
	s.salesFileRoute("csv", "text/csv; charset=utf-8", (*report.Service).WriteCSV)
	s.salesFileRoute("xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", (*report.Service).WriteXLSX)
}

func (s *server) salesFileRoute(extension, mediaType string, write func(*report.Service, io.Writer, report.Sales) error) {
	register(s, operation{"report-sales-" + extension, "GET /v1/reports/sales." + extension, reportsTag, "The whole sales report as a file, in major units", access.Inspect, 0},
		manner{givesFile: mediaType},
		func(ctx context.Context, _ access.Caller, in *report.SalesQuery) (*download, error) {
			sales, err := s.Reports.Sales(ctx, *in, report.Whole)
			if err != nil {
				return nil, err
			}
			var file bytes.Buffer
			err = write(s.Reports, &file, sales)
			return &download{mediaType, `attachment; filename="` + sales.FileName(extension) + `"`, file.Bytes()}, err
		})
}
