package mqtt_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

func TestExportedDefinitionsHoldNoPartOfASession(t *testing.T) {
	from, to := start(t), leverettest.Start(t, leverettest.ServeMQTT(t))
	dial(t, from, "device").Subscribes("a", 2).Subscribes("b", 0).Subscribes("$share/g/c", 1).Leaves()

	file := asGuest(t, from).Gets(http.StatusOK, "GET /api/definitions", "").Body
	check.Equal(t, strings.Count(file, "MQTT's sessions are left out"), 1)
	check.Equal(t, strings.Contains(file, "mqtt-s"), false)

	asGuest(t, to).Gets(http.StatusNoContent, "POST /api/definitions", file)
	check.Equal(t, dial(t, to, "device").Resumed, false)
}

func TestARefusalSaysThatAQueueIsASessions(t *testing.T) {
	b := start(t)
	dial(t, b, "device").Subscribes("a", 1).Leaves()
	answer := asGuest(t, b).Gets(http.StatusBadRequest, "DELETE /api/queues/%2F/mqtt-subscription-deviceqos1/contents", "")
	check.Equal(t, strings.Contains(answer.Body, "It belongs to an MQTT session"), true)
}
