package admin

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
)

// The global parameters by which RabbitMQ chooses an MQTT client's virtual host.
const (
	globalMQTTPorts        = "mqtt_port_to_vhost_mapping"
	globalMQTTCertificates = "mqtt_default_vhosts"
)

// MQTTMappings are those two parameters at one moment.
type MQTTMappings struct{ ports, certificates json.RawMessage }

// MQTTMappings returns the present ones.
func (a *Admin) MQTTMappings() MQTTMappings {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return MQTTMappings{a.globals[globalMQTTPorts], a.globals[globalMQTTCertificates]}
}

// OfPort returns the virtual host of the clients that connect to a port.
func (m MQTTMappings) OfPort(port uint16) string {
	vhosts, _ := parseMapping(m.ports)
	return cmp.Or(vhosts[strconv.Itoa(int(port))], "/")
}

// OfCertificate returns the virtual host of the first distinguished name that has this common name.
func (m MQTTMappings) OfCertificate(commonName string) (vhost string, ok bool) {
	vhosts, _ := parseMapping(m.certificates)
	for _, name := range slices.Sorted(maps.Keys(vhosts)) {
		if slices.Contains(strings.Split(name, ","), "CN="+commonName) {
			return vhosts[name], true
		}
	}
	return "", false
}

func parseMapping(value json.RawMessage) (vhosts map[string]string, err error) {
	if value != nil {
		err = json.Unmarshal(value, &vhosts)
	}
	return vhosts, err
}

// checkMQTTMapping refuses a value that would be ignored, and so put clients into the wrong virtual host.
func checkMQTTMapping(name string, value json.RawMessage) error {
	if name != globalMQTTPorts && name != globalMQTTCertificates {
		return nil
	}
	if _, err := parseMapping(value); err != nil {
		return fault.New(fault.PreconditionFailed, "%s is a JSON object whose values are the names of virtual hosts", name)
	}
	return nil
}
