package cli

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/management/schema"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// protocolsServed starts and stops a broker with only these flags, and returns the protocol of each listener.
func protocolsServed(t *testing.T, flags ...string) string {
	t.Helper()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	var output check.Log
	if run(&session{ctx: ended, stdout: &output, stderr: &output}, append([]string{"serve", "--data-dir", t.TempDir()}, flags...)) != 0 {
		t.Fatal(&output)
	}
	var protocols []string
	for _, line := range regexp.MustCompile(`(?m)^(\w+) listening on 127\.0\.0\.1:\d+$`).FindAllStringSubmatch(output.String(), -1) {
		protocols = append(protocols, line[1])
	}
	return strings.Join(protocols, " ")
}

func TestAListOfAddressesReplacesWhatItOverrides(t *testing.T) {
	const two = anyPort + ", plain://" + anyPort
	file := saved(t, fmt.Sprintf("amqp = [%[1]q, %[1]q, %[1]q]\r\nnative = []\r\nhttp = %q\r\nmonitor = [%[1]q]\r\n", anyPort, two))
	check.Equal(t, protocolsServed(t, "--config", file), "amqp amqp amqp http http monitor")
	t.Setenv("LEVERET_AMQP", two)
	t.Setenv("LEVERET_MONITOR", "")
	check.Equal(t, protocolsServed(t, "--config", file), "amqp amqp http http")
	check.Equal(t, protocolsServed(t, "--config", file, "--amqp", anyPort, "--native", anyPort, "--native", two, "--http", ""), "amqp native native native")
}

func TestABadAddressOrNetworkIsNamed(t *testing.T) {
	for flags, want := range map[string]string{
		"--amqp tls://:5671":             `--amqp: "tls://:5671" needs a TLS certificate`,
		"--http https://:443":            `--http: "https://:443" may begin only with tls:// or plain://`,
		"--monitor plain://15692":        `--monitor: "15692" is not HOST:PORT`,
		"--proxy-protocol true":          `--proxy-protocol: "true" is neither an IP address nor a network`,
		"--trusted-proxies 10.0.0.1/8":   `--trusted-proxies: "10.0.0.1/8" could mean`,
		"--http-prefix https://a.test/b": "--http-prefix: 'https://a.test/b' is not a path such as /mq",
		"--http-prefix console/":         "--http-prefix: /console is one of the broker's own paths",
	} {
		check.Mentions(t, failedStart(t, strings.Fields(flags)...), want)
	}
	for _, line := range []string{"monitor = 15692", "monitor = [':1', 2]", "monitor = [[':1']]"} {
		check.Mentions(t, failedStart(t, "--config", saved(t, line)), "monitor: the value must be a string in quotes, or an array of them")
	}
}

func TestTheAMQPListenerGoesWithTheAPIsAddress(t *testing.T) {
	all := []schema.Listener{
		{Protocol: "amqp", IPAddress: "127.0.0.1", Port: 1},
		{Protocol: "amqp", IPAddress: "192.0.2.1", Port: 2},
		{Protocol: "amqp/ssl", IPAddress: "192.0.2.2", Port: 3},
		{Protocol: "http", IPAddress: "::", Port: 4},
	}
	for address, want := range map[string]uint16{
		"http://127.0.0.1": 1, "http://localhost": 1, "http://192.0.2.1": 2, "http://mq.test": 2, "http://192.0.2.2": 3, "https://192.0.2.1": 3,
	} {
		api, err := url.Parse(address)
		check.OK(t, err)
		l, _ := chooseListener(all, api)
		check.Equal(t, l.Port, want)
	}
	_, found := chooseListener(all[:2], &url.URL{Scheme: "https", Host: "localhost"})
	check.Equal(t, found, false)
}

func TestASettingThatWouldDoNothingIsRefused(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	const signOn = "--oauth-client-id c --oauth-console-url http://127.0.0.1 --oauth-issuer http://127.0.0.1 --oauth-resource-server-id r"
	for line, needs := range map[string]string{
		"--stream-advertise mq:5552":                      "an address in the setting stream",
		"--websocket-origins *":                           "an address in the setting mqtt or stomp",
		"--websocket-origins * --stomp " + anyPort:        "an address in the setting http",
		"--trusted-proxies 127.0.0.1":                     "an address in the setting http",
		"--http-prefix /mq":                               "an address in the setting http",
		signOn:                                            "an address in the setting http",
		"--proxy-protocol 127.0.0.1 --monitor " + anyPort: "an address for clients",
	} {
		var output check.Log
		flags := strings.Fields(line)
		status := run(&session{ctx: ended, stdout: &output, stderr: &output}, append([]string{"serve", "--data-dir", t.TempDir(), "--amqp=", "--native=", "--http="}, flags...))
		check.Mentions(t, fmt.Errorf("status %d: %s", status, &output), "status 1", flags[0]+": it has no effect without "+needs)
	}
}
