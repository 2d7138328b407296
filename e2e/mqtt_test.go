//go:build e2e

package e2e_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/mqtttest"
	"github.com/leveret-mq/leveret/internal/testkit/nettest"
	"github.com/leveret-mq/leveret/leverettest"
)

// shell runs a line, and returns its output. Mosquitto's programs get the broker's address.
func shell(t *testing.T, b *leverettest.Broker, line string) (string, error) {
	host, port, _ := net.SplitHostPort(b.MQTTAddr())
	if strings.HasPrefix(line, "mosquitto_") {
		line += " -h " + host + " -p " + port
	}
	ctx, cancel := context.WithTimeout(t.Context(), check.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", "exec "+line)
	cmd.Env = append(os.Environ(), "PATH="+filepath.Dir(string(leveret))+":"+os.Getenv("PATH"), "LEVERET_URL=http://guest:guest@"+b.HTTPAddr())
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func prints(t *testing.T, b *leverettest.Broker, line, want string) {
	t.Helper()
	got, err := shell(t, b, line)
	check.Equal(t, got, want)
	check.OK(t, err)
}

func TestMosquittosClients(t *testing.T) {
	t.Parallel()
	b := leverettest.Start(t, leverettest.ServeMQTT(t))
	for _, version := range []string{"31", "311", "5"} {
		pub := "mosquitto_pub -u guest -P guest -V " + version
		sub := fmt.Sprintf("mosquitto_sub -u guest -P guest -V %s -c -i sub%[1]s -q 2 -t '%[1]s/#' -F '%%t %%p %%q %%r'", version)
		prints(t, b, sub+" -E", "")
		prints(t, b, pub+" -t "+version+"/v1.2 -m é -q 2 -r", "")
		prints(t, b, sub+" -C 2", version+"/v1.2 é 2 0\n"+version+"/v1.2 é 2 1\n")
		for qos := range 3 {
			topic := fmt.Sprint("qos/", version, "/", qos)
			prints(t, b, fmt.Sprintf("%s -t %s -m m -r -q %d", pub, topic, qos), "")
			prints(t, b, "mosquitto_sub -u guest -P guest -q 2 -C 1 -F '%p %q' -V "+version+" -t "+topic, fmt.Sprintln("m", qos))
		}
		output, err := shell(t, b, "mosquitto_pub -t t -m m -V "+version)
		check.Mentions(t, fmt.Errorf("%w: %s", err, strings.ToLower(output)), "exit status", "bad user name or password")
	}
	prints(t, b, "mosquitto_pub -u guest -P guest -V 5 -t p -m m -q 1 -r -D publish user-property k v -D publish content-type text/plain -D publish response-topic r", "")
	prints(t, b, "mosquitto_sub -u guest -P guest -V 5 -t p -C 1 -F '%P %C %R %S' -D subscribe subscription-identifier 7", "k:v text/plain r 7\n")
}

func TestTheCommandsOfTheMQTTPage(t *testing.T) {
	t.Parallel()
	b := leverettest.Start(t, leverettest.ServeMQTT(t)) // in place of "leveret serve", whose ports may be in use
	page, err := os.ReadFile("../docs/reference/mqtt.md")
	check.OK(t, err)
	var printed string
	for _, line := range regexp.MustCompile(`(?m)^(mosquitto_|leveret policy).*`).FindAllString(string(page), -1) {
		output, err := shell(t, b, line)
		if err != nil {
			t.Fatalf("%s: %v: %s", line, err, output)
		}
		printed += output
	}
	check.Equal(t, strings.HasPrefix(printed, "sensors/kitchen/temperature 21.5\n"), true)
	mqtttest.Dial(t, b.MQTTAddr(), mqtttest.Lasting("d")).Subscribes("t", 1)
	api := nettest.Call(t, "http://"+b.HTTPAddr())
	api.User = "guest"
	api.Reads(http.StatusOK, "/api/queues/%2F/mqtt-subscription-dqos1", `"policy":"devices"`, `"expires":604800000`)
}

func TestPahoForPython(t *testing.T) {
	t.Parallel()
	b := leverettest.Start(t, leverettest.ServeMQTT(t))
	for _, how := range []string{"MQTTv31 tcp", "MQTTv311 tcp", "MQTTv311 websockets", "MQTTv5 tcp", "MQTTv5 websockets"} {
		address := b.MQTTAddr()
		if strings.HasSuffix(how, "websockets") {
			address = b.HTTPAddr()
		}
		present := !strings.HasPrefix(how, "MQTTv31 ") // which cannot say so
		prints(t, b, "/usr/bin/python3 testdata/sensors.py "+address+" "+how, fmt.Sprintf(
			"granted 2\nlive 0 qos=0\nlive 1 qos=1\nlive 2 qos=2\nsession present: %t\nwaited 订单 qos=2\nwill gone qos=1\nwaited 订单 qos=1 retained\n", present))
	}
}

func TestKillsNeitherLoseNorRepeatMQTT(t *testing.T) {
	dir, address := t.TempDir(), nettest.FreeAddresses(t)[0]
	server := leveret.Serve(t, dir, "--mqtt", address)
	load := mqtttest.StartLoad(t, address)
	for range *kills {
		load.Flows(1 + rand.N(1500))
		server.Kill()
		server = leveret.Serve(t, dir, "--mqtt", address)
	}
	load.Flows(500)
	load.Finish()
	server.Stop(syscall.SIGTERM)
	t.Logf("%d kills; %s", *kills, run(t, string(leveret), "check", "--data-dir", dir))
}

func TestMQTTInABrowser(t *testing.T) {
	app := startWebApp(t, "mqtt/dist/mqtt.min.js", "mqtt_features.js", leverettest.ServeMQTT(t))
	for version, properties := range map[string]string{"3": "none", "4": "none", "5": `{"k":"v"}`} {
		check.Equal(t, strings.Split(app.call("features", version), "\n"), []string{
			"granted 2",
			"text 订单 with QoS 0",
			"bytes 255,0,1 with QoS 1",
			"a large payload is the same: true with QoS 2",
			"waited, with the user properties " + properties,
			"will gone",
			"retained: true",
		})
	}
	check.Equal(t, app.call("signIn", "ann"), "connected")
	check.Equal(t, app.call("signIn", "guest"), "refused with 134")
	app.expectErrors("Unexpected response code: 403")
	app.do(chromedp.Navigate(strings.Replace(app.page, "127.0.0.1", "localhost", 1)))
	check.Equal(t, app.call("signIn", "ann"), "no WebSocket")
}
