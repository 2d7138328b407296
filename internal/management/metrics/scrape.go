package metrics

import (
	"errors"
	"net/http"
	"slices"
	"strings"
)

// An endpoint is a route under /metrics/, and the label rabbitmq_endpoint of its answer.
type endpoint string

const (
	aggregated endpoint = "aggregated" // sums over all objects
	perObject  endpoint = "per-object" // series for each queue and exchange, in place of their sums
	detailed   endpoint = "detailed"   // only the groups that the query names, and under names of their own
)

var (
	errNoEndpoint  = errors.New("the metrics are at /metrics, /metrics/aggregated, /metrics/per-object and /metrics/detailed")
	errNamesHidden = errors.New("these series name queues, exchanges or virtual hosts, and the metrics need no sign-in; " +
		"to show them, start the broker with --metrics-per-queue")
)

// A scrape is what one request asks for.
type scrape struct {
	endpoint  endpoint
	plain     bool            // it is of /metrics itself, which has few series for each queue
	only      map[string]bool // the names in name[], or nil for all
	wantsSums bool

	// Of a detailed scrape.
	grouped       map[string]bool // the families in its groups
	unknownGroups []string
	vhosts        []string // nil for all
}

func parseScrape(r *http.Request, perQueue bool) (*scrape, error) {
	query, route := r.URL.Query(), strings.Trim(strings.TrimPrefix(r.URL.Path, "/metrics"), "/")
	s := &scrape{endpoint: endpoint(route), plain: route == "", wantsSums: true}
	switch {
	case s.plain && perQueue:
		s.endpoint = perObject
	case s.plain:
		s.endpoint = aggregated
	}
	if names := query["name[]"]; names != nil {
		s.only = map[string]bool{}
		for _, name := range names {
			s.only[name] = true
		}
	}
	namesObjects := s.endpoint == perObject
	switch s.endpoint {
	case aggregated, perObject:
	case detailed:
		s.vhosts = query["vhost"]
		namesObjects = s.selectGroups(query["family"])
	default:
		return nil, errNoEndpoint
	}
	if namesObjects && !perQueue {
		return nil, errNamesHidden
	}
	return s, nil
}

// selectGroups ignores a group that Leveret lacks, as RabbitMQ does, so that the others are still scraped.
func (s *scrape) selectGroups(names []string) (namesObjects bool) {
	s.grouped, s.wantsSums = map[string]bool{}, false
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		families := slices.Concat(nodeGroups[name], sumGroups[name], objectGroups[name])
		if len(families) == 0 {
			s.unknownGroups = append(s.unknownGroups, name)
		}
		for _, f := range families {
			s.grouped[f] = true
		}
		s.wantsSums = s.wantsSums || sumGroups[name] != nil
		namesObjects = namesObjects || objectGroups[name] != nil
	}
	return namesObjects
}

// nameOf returns the name that a family has in this scrape, or "" if it is left out.
func (s *scrape) nameOf(family string) string {
	name := family
	switch {
	case family == identity.name || family == build.name:
	case s.endpoint == detailed && !s.grouped[family], s.endpoint != detailed && strings.HasPrefix(family, onlyDetailed):
		return ""
	case s.endpoint == detailed && !strings.HasPrefix(family, onlyDetailed):
		// It may be scraped beside /metrics, and a sum must not take in both.
		name = strings.Replace(family, "_", "_detailed_", 1)
	}
	if s.only != nil && !s.only[name] {
		return ""
	}
	return name
}

func (s *scrape) wants(family string) bool { return s.nameOf(family) != "" }

// divides reports whether a family of queues or exchanges has a series for each, and not one for their sum.
func (s *scrape) divides(family string) bool {
	return s.endpoint != aggregated && (!s.plain || slices.Contains(plainFamilies, family))
}

// wantsEach reports whether the scrape has the family, with a series for each object.
func (s *scrape) wantsEach(family string) bool { return s.divides(family) && s.wants(family) }

func summed[Figures any](s *scrape, all []column[Figures]) []column[Figures] {
	return slices.DeleteFunc(slices.Clone(all), func(c column[Figures]) bool { return s.divides(c.name) })
}

func divided[Figures any](s *scrape, all []column[Figures]) []column[Figures] {
	return slices.DeleteFunc(slices.Clone(all), func(c column[Figures]) bool { return !s.wantsEach(c.name) })
}
