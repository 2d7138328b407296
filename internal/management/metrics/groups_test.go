package metrics

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/stream"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/coretest"
	"github.com/leveret-mq/leveret/internal/testkit/memberstest"
)

func handlerWith(t testing.TB, queues int) http.Handler {
	b := memberstest.New(1).Open(t)
	var d admin.Definitions
	for i := range queues {
		d.Queues = append(d.Queues, admin.In[spec.Queue]{VHost: "/", Spec: spec.Queue{Name: fmt.Sprintf("orders.%05d", i)}})
	}
	check.OK(t, b.Admin.Define(&d))
	return Handler(b, NewJournal(), true)
}

func TestEachGroupHasTheFamiliesThatItNames(t *testing.T) {
	b := memberstest.New(1).Open(t)
	arguments := coretest.Table(`{"x-queue-type":"stream","x-deduplication-window":1000}`)
	check.OK(t, b.Admin.Define(&admin.Definitions{Queues: []admin.In[spec.Queue]{{VHost: "/", Spec: spec.Queue{Name: "s", Durable: true, Arguments: arguments}}}}))
	check.OK(t, b.Hosts.Find("/").FindQueue("s").InStream(func(s *stream.Stream) error { return s.StoreOffset("billing", 0) }))
	h, all := Handler(b, NewJournal(), true), maps.Clone(nodeGroups)
	maps.Copy(all, sumGroups)
	maps.Copy(all, objectGroups)
	// This broker has no memory limit and no message, and not every system tells its open files.
	absent := []string{"rabbitmq_resident_memory_limit_bytes", "rabbitmq_queue_head_message_timestamp", queueDrops.name}
	if ReadProcess(0).MaxFiles == 0 {
		absent = append(absent, "rabbitmq_process_open_fds", "rabbitmq_process_max_fds")
	}
	for name, families := range all {
		w := httptest.NewRecorder()
		h.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics/detailed?family="+name, nil))
		text := strings.ReplaceAll(w.Body.String(), "_detailed_", "_")
		for _, f := range families {
			if !strings.Contains(text, "# TYPE "+f+" ") && !slices.Contains(absent, f) {
				t.Errorf("%s lacks %s", name, f)
			}
		}
	}
}

// A countingWriter keeps only the length of an answer.
type countingWriter struct {
	http.ResponseWriter
	bytes int
}

func (w *countingWriter) Write(p []byte) (int, error) {
	w.bytes += len(p)
	return len(p), nil
}

func BenchmarkScrapeOf50000Queues(b *testing.B) {
	h := handlerWith(b, 50_000)
	for _, route := range []string{"/aggregated", "", "/detailed?family=queue_coarse_metrics", "/per-object"} {
		b.Run("metrics"+route, func(b *testing.B) {
			b.ReportAllocs()
			var w countingWriter
			for b.Loop() {
				w = countingWriter{ResponseWriter: httptest.NewRecorder()}
				h.ServeHTTP(&w, httptest.NewRequestWithContext(b.Context(), http.MethodGet, "/metrics"+route, nil))
			}
			b.ReportMetric(float64(w.bytes), "text-B/op")
		})
	}
}
