package bridge_test

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// browse signs in to the console. visit sends a form if there is one, and returns the page that it leads to.
func (s site) browse() (visit func(path string, form url.Values, words ...string) string) {
	t := s.t
	jar, err := cookiejar.New(nil)
	check.OK(t, err)
	browser := &http.Client{Jar: jar, Transport: s.api.Transport}
	visit = func(path string, form url.Values, words ...string) string {
		t.Helper()
		method, address := http.MethodGet, "http://"+s.broker.HTTPAddr()+path
		if form != nil {
			method = http.MethodPost
		}
		request, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(form.Encode()))
		check.OK(t, err)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response, err := browser.Do(request)
		check.OK(t, err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		check.OK(t, err)
		for _, word := range words {
			if response.StatusCode != http.StatusOK || !strings.Contains(string(page), word) {
				t.Fatalf("%s: %d, and no %s in %s", path, response.StatusCode, word, page)
			}
		}
		check.Equal(t, strings.Contains(string(page), ":"+password), false)
		return string(page)
	}
	visit("/console/sign-in", url.Values{"user": {password}, "password": {password}})
	return visit
}

func TestTheConsoleAndTheMetricsShowEachLink(t *testing.T) {
	t.Parallel()
	s := start(t, func(c *leveret.Config) { c.MetricsPerQueue = true })
	visit := s.browse()
	shovel := url.Values{"vhost": {"/"}, "src-uri": {s.uri() + " amqp://"}, "dest-uri": {"amqp://"}, "src-queue": {"q"}, "dest-exchange": {"<b>"}, "name": {"s"}}
	visit("/console/shovel/edit", shovel, "Saved shovel")
	visit("/console/upstream/edit", url.Values{"vhost": {"/"}, "name": {"u"}, "uri": {s.uri()}, "queue": {"other"}}, "Saved upstream", "xxxxx")
	s.queue("fed", nil)
	visit("/console/policy/edit", url.Values{"vhost": {"/"}, "name": {"f"}, "pattern": {"^fed"}, "federation-upstream": {"u"}}, "Saved policy")
	s.awaits("shovels", "terminated")
	s.awaits("federation-links", `"status":"running"`)

	visit("/console/shovels", nil, "Last error", "no exchange &#39;&lt;b&gt;&#39;")
	visit("/console/federation", nil, "queue other", ">running<")
	visit("/metrics", nil, `rabbitmq_shovel_dynamic{status="terminated"} 1`, `rabbitmq_federation_links{status="running"} 1`,
		`name="s",upstream="",vhost="/",cause="destination"}`, `leveret_link_messages_forwarded_total{id=`)
	visit("/metrics/aggregated", nil, "leveret_link_running 1")

	const which = "?vhost=%2F&name=s"
	visit("/console/shovel/edit"+which, nil, ":xxxxx@")
	shovel.Set("src-uri", strings.Replace(s.uri(), ":"+password, ":xxxxx", 1))
	shovel.Set("dest-exchange", "amq.fanout")
	visit("/console/shovel/edit"+which, shovel, "Saved shovel")
	s.awaits("shovels", `"state":"running"`)
	_, id, _ := strings.Cut(visit("/console/shovels", nil), "link/restart?id=")
	restart := "/console/link/restart?vhost=%2F&id=" + id[:16]
	visit(restart, nil, "exchange amq.fanout")
	visit(restart, url.Values{}, "Restarted")
	visit("/console/shovel/delete"+which, nil, "xxxxx")
	visit("/console/shovel/delete"+which, url.Values{}, "No shovels")
}
