package cidr

import (
	"net/netip"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestAListHoldsItsNetworksAndNothingElse(t *testing.T) {
	list, err := Parse(" 10.0.0.0/8,192.0.2.1 , fe80::/10,::ffff:192.0.2.9,")
	check.OK(t, err)
	for address, want := range map[string]bool{
		"10.9.8.7": true, "::ffff:10.9.8.7": true, "192.0.2.1": true, "192.0.2.9": true, "fe80::1%eth0": true,
		"11.0.0.0": false, "192.0.2.2": false, "::1": false,
	} {
		if list.Contains(netip.MustParseAddr(address)) != want {
			t.Errorf("%s: want %v", address, want)
		}
	}
	check.Equal(t, list.Contains(netip.Addr{}), false)
}

func TestADoubtfulEntryIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"proxy.test":          "neither an IP address nor a network",
		"10.0.0.0/33":         "neither an IP address nor a network",
		"::1,10.1.2.3/8":      "the address 10.1.2.3 or the network 10.0.0.0/8",
		"::ffff:10.0.0.0/104": "write it as an IPv4 network",
	} {
		check.Mentions(t, check.Err(Parse(text)), want)
	}
}
