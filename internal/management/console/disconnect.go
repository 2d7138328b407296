package console

import (
	"net/http"
	"slices"

	"github.com/leveret-mq/leveret/internal/management/api"
)

const (
	disconnectPath = "user/disconnect"
	apiDisconnect  = "DELETE /api/connections/username/{user}"
)

// addDisconnectRoutes needs the tag of the user's page, which the form belongs to.
func (c *console) addDisconnectRoutes() {
	c.mux.HandleFunc("GET "+root+disconnectPath, c.guard(apiUser, (*visit).askDisconnect))
	c.mux.HandleFunc("POST "+root+disconnectPath, c.guard(apiUser, (*visit).disconnect))
}

func (v *visit) connectionsOf(user string) int {
	return len(slices.DeleteFunc(v.visibleConnections(), func(c *connectionRow) bool { return c.User != user }))
}

func (v *visit) askDisconnect() error {
	u, err := v.findUser()
	if err != nil {
		return err
	}
	open := v.connectionsOf(u.Name)
	return v.showForm("users", form{Title: "Close the connections of", Subject: u.Name, Dangerous: true,
		Intro: "Their unacknowledged messages are requeued, and their exclusive queues deleted or parked. A client needs the present password to connect again.",
		Facts: []pair{{"Open connections", count(open)}},
		Back:  v.userPage(), Cancel: "Leave them open", Submit: "Close " + plural(open, "connection")})
}

func (v *visit) disconnect() error {
	user := v.get("user")
	open := v.connectionsOf(user)
	err := v.as.Do(new(reply), api.Call{Route: apiDisconnect, Names: []string{user}, Header: http.Header{"X-Reason": {"Closed from the console"}}})
	return v.done(err, v.userPage(), "Closed %s.", plural(open, "connection"))
}
