package api

import (
	"embed"
	"net/http"
)

//go:embed docs
var docs embed.FS

func (s *server) docsRoutes() {
	s.router.Get("/docs", http.RedirectHandler("docs/", http.StatusMovedPermanently).ServeHTTP)
	s.router.Get("/docs/*", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'")
		http.FileServerFS(docs).ServeHTTP(w, r)
	})
}
