// Package metrics shows a broker to Prometheus, under RabbitMQ's names where
// the meaning is the same. It calls the core and budget. Its one lock, a
// process sampler's, is taken under no other.
package metrics

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/members"
	"github.com/leveret-mq/leveret/internal/management/budget"
)

const (
	// scrapesPerSource, with the API's own limit, leaves an address some of its HTTP connections for health checks.
	scrapesPerSource = 64
	// gzipSize is about what a gzip.Writer allocates.
	gzipSize = 1200 << 10
)

var contentType = string(expfmt.NewFormat(expfmt.TypeTextPlain))

type handler struct {
	broker   *broker.Broker
	perQueue bool
	registry *prometheus.Registry // has the few series of the journal, the runtime and the process
	// budget is apart from the API's, since a scrape needs no sign-in and must not hold up those who have one.
	budget *budget.Budget
}

// Handler serves /metrics and the routes under it. Only with perQueue does it name queues, exchanges and virtual hosts.
func Handler(b *broker.Broker, journal *Journal, perQueue bool) http.Handler {
	h := &handler{b, perQueue, processRegistry(), budget.New(b.Limits().Memory, scrapesPerSource)}
	h.registry.MustRegister(journal.latency, journal.size)
	return h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s, err := parseScrape(r, h.perQueue)
	if err != nil {
		refuse(w, err)
		return
	}
	err = h.budget.Serve(w, r, func(w http.ResponseWriter) error { return h.answer(w, s, acceptsGzip(r)) })
	if err == nil {
		return
	}
	if !errors.Is(err, budget.ErrBusy) {
		h.broker.Logger().Warn("cannot gather the metrics", "error", err)
	}
	refuse(w, err)
}

func refuse(w http.ResponseWriter, err error) {
	switch {
	case errors.Is(err, errNoEndpoint):
		http.Error(w, err.Error(), http.StatusNotFound)
	case errors.Is(err, errNamesHidden):
		http.Error(w, err.Error(), http.StatusForbidden)
	case errors.Is(err, budget.ErrBusy):
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	default:
		http.Error(w, "cannot gather the metrics: "+err.Error(), http.StatusInternalServerError)
	}
}

// answer fails only before it has written anything.
func (h *handler) answer(w http.ResponseWriter, s *scrape, compress bool) error {
	head, err := h.fixedSeries(s)
	if err != nil {
		return err
	}
	objects := readObjects(s, h.broker.Hosts.All())
	links := readLinks(s, h.broker.Admin.Bridges())
	size := cap(head) + objects.size() + links.size() + budget.Chunk
	if compress {
		size += gzipSize
	}
	if err := budget.Hold(w, size); err != nil {
		return err
	}

	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Vary", "Accept-Encoding")
	buffered := bufio.NewWriterSize(w, budget.Chunk)
	defer buffered.Flush() //nolint:errcheck // the client may have gone
	text := &textWriter{out: buffered, nameOf: s.nameOf}
	if compress {
		w.Header().Set("Content-Encoding", "gzip")
		compressed, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed) // the level is valid
		defer compressed.Close()                                       //nolint:errcheck // the client may have gone
		text.out = compressed
	}
	_, text.err = text.out.Write(head)
	objects.write(text)
	links.write(text)
	return nil
}

// fixedSeries returns the text of those whose number does not grow with the broker.
func (h *handler) fixedSeries(s *scrape) ([]byte, error) {
	var text bytes.Buffer
	w, b := &textWriter{out: &text, nameOf: s.nameOf}, h.broker
	status := b.Admin.Status()
	n := node{name: members.SingleNodeName(), clusterID: b.Admin.ID(), started: status.Started, limits: b.Limits()}
	if b.Cluster != nil {
		cluster := b.Cluster.Status()
		n = memberNode(cluster, b.Limits())
		writeCluster(w, cluster)
	}
	n.cluster, n.diskFree = b.Admin.ClusterName(), &status.DiskFree
	if err := writeNode(w, s, h.registry, n); err != nil {
		return nil, err
	}
	if s.wantsSums { // which take a walk over all queues and channels
		writeBroker(w, b, &status, s)
		writeClients(w, b.Sessions)
		writeMQTT(w, b.MQTT)
	}
	return text.Bytes(), nil
}

func acceptsGzip(r *http.Request) bool {
	for offer := range strings.SplitSeq(strings.Join(r.Header.Values("Accept-Encoding"), ","), ",") {
		coding, parameters, _ := mime.ParseMediaType(offer) // one that is malformed is not gzip
		if coding == "gzip" {
			weight, err := strconv.ParseFloat(parameters["q"], 64)
			return err != nil || weight > 0 // with no weight, it is 1
		}
	}
	return false
}
