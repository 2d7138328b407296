package api

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/core/alarm"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// report fails the check if it has a reason.
func (r *request) report(h schema.Health) error {
	if h.Reason != "" {
		h.Status = schema.HealthFailed
		return writeJSON(r.w, http.StatusServiceUnavailable, h)
	}
	h.Status = schema.HealthOK
	return writeJSON(r.w, http.StatusOK, h)
}

// alarms are the broker's, which in a cluster are the leader's.
func (s *server) alarms() schema.Health {
	status, h := s.broker.Admin.Status(), schema.Health{Reason: s.broker.Admin.Unready()}
	if status.MemoryAlarm {
		h.Alarms = append(h.Alarms, schema.Alarm{Node: s.node(), Resource: "memory"})
	}
	if status.DiskAlarm || status.Failure != nil {
		h.Alarms = append(h.Alarms, schema.Alarm{Node: s.node(), Resource: "disk"})
	}
	return h
}

// alarmsOf returns those of one node. A follower runs no broker, so only its disk can be short.
func (s *server) alarmsOf(node string) (h schema.Health) {
	if node == s.node() {
		return s.alarms()
	}
	if m, _ := s.clusterStatus().Find(node); s.isLowOnDisk(m) {
		h.Reason, h.Alarms = alarm.LowOnDisk, []schema.Alarm{{Node: m.Name, Resource: "disk"}}
	}
	return h
}

func (s *server) checkAlarms(r *request) error { return r.report(s.alarms()) }

func (s *server) checkLocalAlarms(r *request) error { return r.report(s.alarmsOf(s.reached(r))) }

// checkAliveness passes during an alarm, as in RabbitMQ 4.2. Many use it as a liveness probe.
func (s *server) checkAliveness(r *request, _ *topology.VHost) error {
	return r.report(schema.Health{Reason: s.diskFailure()})
}

// checkNode is RabbitMQ's oldest check. It can be about any node, and unlike the probes it fails for an alarm.
func (s *server) checkNode(r *request) error {
	node := s.reached(r)
	if r.names("node") {
		node = r.PathValue("node")
	}
	if _, isMember := s.clusterStatus().Find(node); !isMember && node != s.node() {
		return errNotFound
	}
	if reason := s.outOfService(node); reason != "" {
		return r.report(schema.Health{Reason: reason})
	}
	return r.report(s.alarmsOf(node))
}

func (s *server) diskFailure() string {
	if s.broker.Admin.Status().Failure != nil {
		return "the disk failed, and nothing more is stored until a restart"
	}
	return ""
}

// outOfService says why a node is, or "". HTTP is served only
// after recovery, so that leaves a failed disk, and a member that has yet to catch up.
func (s *server) outOfService(node string) string {
	if m, isMember := s.clusterStatus().Find(node); isMember && !m.Ready() {
		return m.Name + " is not ready: " + m.Trouble()
	}
	return s.diskFailure()
}

// checkInService also stands for the checks of virtual hosts and of the metadata store.
func (s *server) checkInService(r *request) error {
	return r.report(schema.Health{Reason: s.outOfService(s.reached(r))})
}

func (s *server) checkHasVHosts(r *request) error {
	if len(s.broker.Hosts.All()) == 0 {
		return r.report(schema.Health{Reason: "there are no virtual hosts"})
	}
	return s.checkInService(r)
}

func (s *server) checkConnectionLimit(r *request) error {
	if limit := s.broker.Limits().Connections; len(s.broker.Sessions.Connections()) >= limit {
		return r.report(schema.Health{Reason: fmt.Sprintf("the broker's connection limit (%d) is reached", limit)})
	}
	return r.report(schema.Health{})
}

func (s *server) checkServing(r *request) error {
	if reason := s.outOfService(s.reached(r)); reason != "" {
		return r.report(schema.Health{Reason: reason})
	}
	takesClients := func(l schema.Listener) bool { return !strings.HasPrefix(l.Protocol, "http") }
	if !slices.ContainsFunc(s.listeners(r), takesClients) {
		return r.report(schema.Health{Reason: "no active listeners for clients"})
	}
	return s.checkConnectionLimit(r)
}

const noListener = "No active listener"

func (s *server) checkPort(r *request) error {
	port, err := strconv.ParseUint(r.PathValue("port"), 10, 16)
	if err != nil {
		return badRequest("Invalid port")
	}
	var ports []uint16
	for _, l := range s.listeners(r) {
		ports = append(ports, l.Port)
	}
	if !slices.Contains(ports, uint16(port)) {
		return r.report(schema.Health{Reason: noListener, Ports: ports, Missing: port})
	}
	return r.report(schema.Health{Port: uint16(port)})
}

func (s *server) checkProtocols(r *request) error {
	var h schema.Health
	for _, l := range s.listeners(r) {
		h.Protocols = append(h.Protocols, l.Protocol)
	}
	h.Protocols = slices.Compact(h.Protocols) // listeners are in the order of their protocols
	var absent []string
	for protocol := range strings.SplitSeq(strings.ToLower(r.PathValue("protocols")), ",") {
		switch protocol {
		case "amqp091", "amqp0.9.1", "amqp0-9-1", "amqp0_9_1":
			protocol = "amqp"
		case "amqps":
			protocol = "amqp/ssl"
		case "http1", "http1.1", "http_api", "management", "management_ui", "ui":
			protocol = "http"
		}
		if !slices.Contains(h.Protocols, protocol) {
			absent = append(absent, protocol)
		}
	}
	if absent != nil {
		h.Reason, h.Missing = noListener, absent
	}
	return r.report(h)
}

func (s *server) checkCertificates(r *request) error {
	n, err := strconv.ParseUint(r.PathValue("within"), 10, 16)
	if err != nil {
		return badRequest("the time must be a whole number of units, up to 65535")
	}
	days, ok := map[string]int{"days": 1, "weeks": 7, "months": 30, "years": 365}[r.PathValue("unit")]
	if !ok {
		return badRequest("the unit must be days, weeks, months or years")
	}
	certificates, err := s.certificates(r)
	if err != nil {
		return err
	}
	var h schema.Health
	for _, c := range certificates {
		if c.ExpiresOn.Before(time.Now().AddDate(0, 0, int(n)*days)) {
			h.Reason, h.Expired = "Certificates expiring", append(h.Expired, c)
		}
	}
	return r.report(h)
}
