// Package cidr is a list of networks that an operator has named. It calls nothing, and has no locks.
package cidr

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// A List is a set of addresses. The zero one is empty.
type List []netip.Prefix

// Parse reads networks and single addresses with commas between them: "10.0.0.0/8, ::1".
func Parse(text string) (list List, err error) {
	for entry := range strings.SplitSeq(text, ",") {
		entry = strings.TrimSpace(entry)
		if entry == "" {
			continue
		}
		network, err := parseNetwork(entry)
		if err != nil {
			return nil, err
		}
		list = append(list, network)
	}
	return list, nil
}

func parseNetwork(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		address = address.Unmap()
		return netip.PrefixFrom(address, address.BitLen()), nil
	}
	network, err := netip.ParsePrefix(text)
	switch {
	case err != nil:
		return network, fmt.Errorf("%q is neither an IP address nor a network such as 10.0.0.0/8", text)
	case network.Addr().Is4In6():
		return network, fmt.Errorf("%q would match no client; write it as an IPv4 network", text)
	case network != network.Masked(): // copied from an interface's settings, it would trust all of the neighbours
		return network, fmt.Errorf("%q could mean the address %s or the network %s; write one of those", text, network.Addr(), network.Masked())
	}
	return network, nil
}

// Contains reports whether an address is in one of the networks.
func (l List) Contains(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	return slices.ContainsFunc(l, func(network netip.Prefix) bool { return network.Contains(address) })
}
