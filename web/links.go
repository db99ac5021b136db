package web

import (
	"strings"

	"vendloop/platform/access"
)

// AdminPath is where the admin pages are mounted.
const AdminPath = "/admin"

// InvitationLink is the page on which an invitation is accepted.
func InvitationLink(publicURL string, invitation access.Invitation) string {
	return strings.TrimSuffix(publicURL, "/") + AdminPath + "/welcome?token=" + invitation.Token
}
