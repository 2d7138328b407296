package server

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/protocol/stream"
)

// streamConfig reads the addresses that stream clients are told of. One with no
// scheme is for all clients, and one with tls:// or plain:// only for those.
func (c *Config) streamConfig() (config stream.Config, err error) {
	config.OwnName = c.OwnName
	for text := range strings.SplitSeq(c.StreamAdvertise, ",") {
		text = strings.TrimSpace(text)
		if text == "" {
			continue
		}
		if err := advertise(&config, text); err != nil {
			return stream.Config{}, &SettingError{Name: "StreamAdvertise", Cause: err}
		}
	}
	return config, nil
}

// maxHostSize is the longest name in the DNS.
const maxHostSize = 253

func advertise(config *stream.Config, text string) error {
	e, err := port{}.endpointAt(text, true)
	if err != nil {
		return err
	}
	number, err := strconv.ParseUint(e.number, 10, 16)
	ip, _ := netip.ParseAddr(e.host)
	if err != nil || number == 0 || e.host == "" || len(e.host) > maxHostSize || ip.IsUnspecified() {
		return fmt.Errorf("%q is not a host and a port that a client could connect to", text)
	}
	kinds := []*stream.Address{&config.Plain, &config.TLS}
	if hasScheme := strings.Contains(text, "://"); hasScheme && e.tls {
		kinds = kinds[1:]
	} else if hasScheme {
		kinds = kinds[:1]
	}
	for _, kind := range kinds {
		if kind.Host != "" {
			return fmt.Errorf("%q is a second address for the same clients; give at most one with plain:// and one with tls://", text)
		}
		*kind = stream.Address{Host: e.host, Port: uint16(number)}
	}
	return nil
}
