package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/management/schema"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
)

// amqpFlag is for the commands that need acks, which HTTP does not have.
type amqpFlag struct {
	URL string `name:"amqp-url" env:"LEVERET_AMQP_URL" placeholder:"URL" help:"This broker's AMQP listener, if it is not on the host of --url at the port that the API names"`
}

// address is where the broker serves AMQP, with the user and virtual host of the other flags.
func (f amqpFlag) address(r *remote) (a amqpclient.Address, err error) {
	a, err = f.listener(r)
	if err != nil {
		return a, err
	}
	if r.VHost != "" && a.VHost != "" && a.VHost != r.VHost {
		return a, errors.New("--amqp-url and --vhost name different virtual hosts")
	}
	a.VHost = cmp.Or(a.VHost, r.vhost())
	if a.Password == "" {
		r.User = cmp.Or(a.User, r.User)
		a.User, a.Password, err = r.credentials()
	}
	return a, err
}

func (f amqpFlag) listener(r *remote) (amqpclient.Address, error) {
	if f.URL == "" {
		return r.amqpListener()
	}
	a, err := amqpclient.Address{}.At(f.URL, r.secure)
	if err != nil {
		return a, fmt.Errorf("--amqp-url: %w", err)
	}
	return a, nil
}

func (r *remote) amqpListener() (a amqpclient.Address, err error) {
	var overview schema.Overview
	if err := r.getFields(at("overview"), &overview, &overview.Listeners); err != nil {
		return a, fmt.Errorf("%w (--amqp-url needs no access to the API)", err)
	}
	l, found := chooseListener(overview.Listeners, r.base)
	if !found {
		return a, fmt.Errorf("%s shows this user no %s listener; pass --amqp-url", r.base, amqpProtocols(r.base)[0])
	}
	if l.Protocol != "amqp" {
		a.TLS = r.secure
	}
	a.HostPort = net.JoinHostPort(r.base.Hostname(), strconv.Itoa(int(l.Port)))
	return a, nil
}

// amqpProtocols returns those that go with an API's address, the better first.
// A password that went over TLS is not then sent in the clear.
func amqpProtocols(api *url.URL) []string {
	if api.Scheme == "https" {
		return []string{"amqp/ssl"}
	}
	return []string{"amqp", "amqp/ssl"}
}

// chooseListener returns the AMQP listener that is likeliest to answer on the API's host.
func chooseListener(all []schema.Listener, api *url.URL) (best schema.Listener, found bool) {
	protocols := amqpProtocols(api)
	all = slices.DeleteFunc(slices.Clone(all), func(l schema.Listener) bool { return !slices.Contains(protocols, l.Protocol) })
	if len(all) == 0 {
		return best, false
	}
	return slices.MinFunc(all, func(a, b schema.Listener) int {
		return cmp.Or(
			cmp.Compare(doubt(a, api.Hostname()), doubt(b, api.Hostname())),
			cmp.Compare(slices.Index(protocols, a.Protocol), slices.Index(protocols, b.Protocol)))
	}), true
}

// doubt is 0 for a listener that is surely at the host, 1 for one that may be, and 2 for the rest.
func doubt(l schema.Listener, host string) int {
	bound, _ := netip.ParseAddr(l.IPAddress)
	address, err := netip.ParseAddr(host)
	isName := err != nil
	switch {
	case bound.IsUnspecified() || bound == address:
		return 0
	case isName && bound.IsLoopback() == strings.EqualFold(host, "localhost"):
		return 1
	}
	return 2
}
