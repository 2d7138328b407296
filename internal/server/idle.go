package server

import (
	"fmt"
	"slices"
	"strings"
)

// checkIdleSettings refuses a setting that would do nothing, because what it is for is off.
func (c *Config) checkIdleSettings(endpoints []*endpoint) error {
	serves := func(ports ...string) bool {
		return slices.ContainsFunc(endpoints, func(e *endpoint) bool { return slices.Contains(ports, e.name) })
	}
	isSet := func(list string) bool { return strings.Trim(list, ", ") != "" }
	hasClients := slices.ContainsFunc(endpoints, func(e *endpoint) bool { return e.name != monitorPort })
	for _, s := range []struct {
		name       string
		set, works bool
		needs      string
	}{
		{"StreamAdvertise", isSet(c.StreamAdvertise), serves("stream"), "an address in the setting stream"},
		{"WebSocketOrigins", isSet(c.WebSocketOrigins), serves("mqtt", "stomp"), "an address in the setting mqtt or stomp"},
		{"WebSocketOrigins", isSet(c.WebSocketOrigins), serves(httpPort), "an address in the setting http"},
		{"TrustedProxies", isSet(c.TrustedProxies), serves(httpPort), "an address in the setting http"},
		{"HTTPPrefix", c.HTTPPrefix != "", serves(httpPort), "an address in the setting http"},
		{"OAuthClientID", c.SingleSignOn, serves(httpPort), "an address in the setting http"},
		{"ProxyProtocol", isSet(c.ProxyProtocol), hasClients, "an address for clients, which that of monitor is not"},
	} {
		if s.set && !s.works {
			return &SettingError{Name: s.name, Cause: fmt.Errorf("it has no effect without %s", s.needs)}
		}
	}
	return nil
}
