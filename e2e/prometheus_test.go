//go:build e2e

package e2e_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	embedded "github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

const alertRules, dashboard = "../packaging/monitoring/alerts.yml", "../packaging/monitoring/dashboard.json"

// A prometheus is a real one, which evaluates the shipped rules.
type prometheus struct {
	t       *testing.T
	address string
}

// startPrometheus scrapes the HTTP addresses of each job.
func startPrometheus(t *testing.T, jobs map[string][]string) prometheus {
	rules, err := filepath.Abs(alertRules)
	check.OK(t, err)
	dir := t.TempDir()
	config := fmt.Sprintf("global: {scrape_interval: 1s, evaluation_interval: 1s}\nrule_files: [%q]\nscrape_configs:\n", rules)
	for job, addresses := range jobs {
		config += fmt.Sprintf("  - {job_name: %s, static_configs: [{targets: ['%s']}]}\n", job, strings.Join(addresses, "', '"))
	}
	check.OK(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600))

	cmd := exec.CommandContext(t.Context(), "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0")
	cmd.Dir = dir
	log, err := cmd.StderrPipe()
	check.OK(t, err)
	check.OK(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	listening, p := regexp.MustCompile(`msg="Listening on" .*address=(\S+)`), prometheus{t: t}
	for lines, ready := bufio.NewScanner(log), false; !ready || p.address == ""; {
		if !lines.Scan() {
			t.Fatal("Prometheus ended before it was ready")
		}
		t.Log(lines.Text())
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			p.address = match[1]
		}
		ready = ready || strings.Contains(lines.Text(), "Server is ready")
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	return p
}

func askPrometheus[T any](p prometheus, path string, query url.Values) T {
	p.t.Helper()
	response, err := http.Get("http://" + p.address + "/api/v1/" + path + "?" + query.Encode())
	check.OK(p.t, err)
	defer response.Body.Close()
	var answer struct {
		Data  T
		Error string
	}
	check.OK(p.t, json.NewDecoder(response.Body).Decode(&answer))
	if answer.Error != "" {
		p.t.Fatalf("%v: %s", query, answer.Error)
	}
	return answer.Data
}

// values returns those of a query's series, with spaces between them.
func (p prometheus) values(query string) string {
	p.t.Helper()
	var values []string
	for _, series := range askPrometheus[struct {
		Result []struct{ Value [2]json.RawMessage }
	}](p, "query", url.Values{"query": {query}}).Result {
		values = append(values, strings.Trim(string(series.Value[1]), `"`))
	}
	return strings.Join(values, " ")
}

func (p prometheus) comesTo(query, want string) {
	p.t.Helper()
	check.Eventually(p.t, query+" is "+want, func() bool { return p.values(query) == want })
}

// showsPanels waits until each query of the dashboard has a number, except in the rows whose titles begin with one of empty.
func (p prometheus) showsPanels(job string, empty ...string) {
	text, err := os.ReadFile(dashboard)
	check.OK(p.t, err)
	var board struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
	}
	check.OK(p.t, json.Unmarshal(text, &board))
	chosen := strings.NewReplacer("$job", job, "$namespace", ".*", "$instance", ".*", "$__rate_interval", "1m")
	labelValues := regexp.MustCompile(`^label_values\((.*), \w+\)$`)
	for _, variable := range board.Templating.List {
		if variable.Type == "query" {
			p.comesTo("group("+chosen.Replace(labelValues.FindStringSubmatch(variable.Query)[1])+")", "1")
		}
	}
	queries, wantEmpty := 0, false
	for _, panel := range board.Panels {
		if panel.Type == "row" {
			wantEmpty = slices.ContainsFunc(empty, func(title string) bool { return strings.HasPrefix(panel.Title, title) })
		}
		for _, target := range panel.Targets {
			queries++
			query := chosen.Replace(target.Expr)
			check.Eventually(p.t, fmt.Sprintf("%s is empty: %v", query, wantEmpty), func() bool {
				values := p.values(query)
				return (values == "") == wantEmpty && !strings.Contains(values, "NaN")
			})
		}
	}
	check.Equal(p.t, queries, strings.Count(string(text), `"expr"`))
}

// evaluatesEveryRule also checks that each reads series that exist, since one with a misspelled name is healthy too.
func (p prometheus) evaluatesEveryRule() {
	type rule struct{ Name, Query, Health, LastError string }
	var rules []rule
	check.Eventually(p.t, "every rule has been evaluated", func() bool {
		rules = nil
		for _, group := range askPrometheus[struct{ Groups []struct{ Rules []rule } }](p, "rules", nil).Groups {
			rules = append(rules, group.Rules...)
		}
		return len(rules) > 0 && !slices.ContainsFunc(rules, func(r rule) bool { return r.Health == "unknown" })
	})
	for _, r := range rules {
		check.Equal(p.t, r.Name+": "+r.Health+r.LastError, r.Name+": ok")
		for _, name := range regexp.MustCompile(`(leveret|rabbitmq)_\w+`).FindAllString(r.Query, -1) {
			check.Equal(p.t, name+p.values("group("+name+")"), name+"1")
		}
	}
}

// giveWork leaves a broker with three messages that are ready, one that a consumer holds, and an empty stream.
func giveWork(t *testing.T, url string) *amqptest.Client {
	c := amqptest.Dial(t, url)
	c.Queue("work", nil)
	c.Queue("log", amqp.Table{"x-queue-type": "stream"})
	for range 4 {
		c.Send("", "work", amqp.Publishing{Body: []byte("m"), DeliveryMode: amqp.Persistent})
	}
	check.OK(t, c.Qos(1, 0, false))
	check.Receive(t, amqptest.Consume(t, c.Channel, "work", "", nil))
	return c
}

func TestPrometheusEvaluatesTheRulesAndTheDashboard(t *testing.T) {
	single := leverettest.Start(t)
	full := leverettest.Start(t, func(c *embedded.Config) { c.DiskFreeLimit = 1 << 62 })
	three := leverettest.StartCluster(t, 3, func(c *embedded.Config) { c.MetricsPerQueue = true })
	clients := []*amqptest.Client{giveWork(t, single.AMQPURL()), giveWork(t, three.Followers()[0].AMQPURL())}
	p := startPrometheus(t, map[string][]string{
		"single": {single.HTTPAddr()}, "full": {full.HTTPAddr()}, "three": {three.Nodes[0].HTTPAddr(), three.Nodes[1].HTTPAddr(), three.Nodes[2].HTTPAddr()},
	})
	p.comesTo("sum(up)", "5")
	for _, c := range clients { // a quantile needs a sync between two scrapes
		c.Send("", "work", amqp.Publishing{DeliveryMode: amqp.Persistent})
	}
	p.showsPanels("single", "Queues", "Cluster")
	p.showsPanels("three")
	p.evaluatesEveryRule()
	p.comesTo(`ALERTS{alertstate="firing", alertname="LeveretDiskAlarm", job="full"}`, "1")
	check.Equal(t, p.values(`ALERTS{alertstate="firing", job!="full"}`), "")

	// RabbitMQ's dashboard joins each series with the identity of its node, and adds the nodes up.
	overNodes := func(series string) string {
		return "sum(" + series + ` * on (instance, job) group_left (rabbitmq_node) rabbitmq_identity_info{job="three", rabbitmq_cluster="leveret"})`
	}
	p.comesTo(overNodes("rabbitmq_build_info"), "3")
	p.comesTo(overNodes("rabbitmq_queue_messages"), "5")
	p.comesTo(overNodes("rabbitmq_connections"), "1")

	first := three.Leader()
	address := first.HTTPAddr()
	first.Crash()
	p.comesTo(`ALERTS{alertname="LeveretDown", instance="`+address+`"}`, "1")
	p.comesTo(`ALERTS{alertname="LeveretMemberNotReady", member="`+first.Name()+`"}`, "1")
	p.comesTo(`ALERTS{alertname="LeveretNoSpareVoter"}`, "1")
	p.comesTo(overNodes("rabbitmq_build_info"), "2")
	p.comesTo(overNodes("rabbitmq_queue_messages"), "5")
}

// Most rules wait for minutes before they fire, so promtool tries them on simulated time.
func TestEachAlertRuleFiresForItsTroubleAlone(t *testing.T) {
	const cases = "testdata/alerts_test.yml"
	run(t, "promtool", "check", "rules", alertRules)
	run(t, "promtool", "test", "rules", cases)
	rules, err := os.ReadFile(alertRules)
	check.OK(t, err)
	tried, err := os.ReadFile(cases)
	check.OK(t, err)
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllSubmatch(rules, -1) {
		if !strings.Contains(string(tried), `alertname="`+string(alert[1])+`"`) {
			t.Errorf("%s has no case for %s", cases, alert[1])
		}
	}
}
