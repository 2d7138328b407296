package metrics

import "github.com/leveret-mq/leveret/internal/core/pubsub"

// writeMQTT writes nothing for a broker that has never had an MQTT client.
func writeMQTT(w *textWriter, s *pubsub.Service) {
	if !s.InUse() {
		return
	}
	t := s.Totals()
	sessions := family{"leveret_mqtt_sessions", gauge, "MQTT sessions, by whether their client is connected."}
	w.sample(sessions, float64(t.Connected), label{"state", "connected"})
	w.sample(sessions, float64(t.Absent), label{"state", "absent"})
	w.gauge("leveret_mqtt_subscriptions", "Subscriptions of MQTT sessions.", int64(t.Subscriptions))
	w.gauge("leveret_mqtt_retained_messages", "Retained MQTT messages.", int64(t.Retained))
	used := family{"leveret_mqtt_memory_bytes", gauge, "Memory that MQTT's sessions and retained messages take."}
	w.sample(used, float64(t.SessionMemory.Used), label{"use", "sessions"})
	w.sample(used, float64(t.RetainedMemory.Used), label{"use", "retained"})
	limit := family{"leveret_mqtt_memory_limit_bytes", gauge, "The most that they may take. Past it, new ones are refused."}
	w.sample(limit, float64(t.SessionMemory.Limit), label{"use", "sessions"})
	w.sample(limit, float64(t.RetainedMemory.Limit), label{"use", "retained"})
}
