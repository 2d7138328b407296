package metrics

import (
	"bytes"
	"net/http"

	"github.com/leveret-mq/leveret/internal/core/members"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// MemberHandler serves the metrics of a cluster's member: those of the node and of the cluster, and the
// broker's while it leads. leading returns the [Handler] of the broker that this node runs, which has all
// three, or nil. perQueue must be as it is for that, since dashboards pick a cluster's nodes by its label.
func MemberHandler(limits spec.Limits, perQueue bool, status func() members.Status, leading func() http.Handler) http.Handler {
	registry := processRegistry()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if h := leading(); h != nil {
			h.ServeHTTP(w, r)
			return
		}
		s, err := parseScrape(r, perQueue)
		if err != nil {
			refuse(w, err)
			return
		}
		// These are a few kilobytes, so they need neither a budget nor compression.
		var text bytes.Buffer
		series, cluster := &textWriter{out: &text, nameOf: s.nameOf}, status()
		if err := writeNode(series, s, registry, memberNode(cluster, limits)); err != nil {
			refuse(w, err)
			return
		}
		writeCluster(series, cluster)
		w.Header().Set("Content-Type", contentType)
		_, _ = text.WriteTo(w) // the client may have gone
	})
}

func memberNode(s members.Status, limits spec.Limits) node {
	self, _ := s.Find(s.Node) // zero once it has been removed
	n := node{name: s.Node, cluster: s.Name, clusterID: s.ID, started: self.Started, limits: limits}
	if self.Version != "" { // until it has joined, it has not looked at its disk either
		n.diskFree = &self.DiskFree
	}
	return n
}

// memberFamilies each have a series for each member.
var memberFamilies = []column[members.Member]{
	{family{"leveret_cluster_member_online", gauge, "1 if the member was heard from just now."},
		func(m *members.Member) float64 { return oneIf(m.Online) }},
	{family{"leveret_cluster_member_ready", gauge, "1 if the member is online, votes and has caught up."},
		func(m *members.Member) float64 { return oneIf(m.Ready()) }},
	{family{"leveret_cluster_member_lag_entries", gauge, "Committed entries of the log that the member has yet to apply."},
		func(m *members.Member) float64 { return float64(m.Lag) }},
}

func writeCluster(w *textWriter, s members.Status) {
	w.flag("leveret_cluster_has_leader", "1 while this node knows a leader.", s.Leader != "")
	w.flag("leveret_cluster_is_leader", "1 while this node is the leader.", s.Leader == s.Node)
	w.gauge("leveret_cluster_term", "The current term, which rises with each election.", int64(s.Term))
	w.gauge("leveret_cluster_commit_index", "The last entry of the log that a majority has synced.", int64(s.Commit))
	w.gauge("leveret_cluster_feature_level", "The feature level that the members have agreed on.", int64(s.Level))
	w.gauge("leveret_cluster_spare_voters", "How many more voters may stop before the majority is lost.", int64(s.Spare()))
	var unreachable int64
	for _, m := range s.Members {
		if !m.Online {
			unreachable++
		}
	}
	w.gauge("rabbitmq_unreachable_cluster_peers_count", "Members that this node does not hear from.", unreachable)
	for _, m := range s.Members {
		role := family{"leveret_cluster_member_role", gauge, "Always 1; the label has the member's role."}
		w.sample(role, 1, label{"member", m.Name}, label{"role", string(m.Role)})
	}
	for _, f := range memberFamilies {
		for _, m := range s.Members {
			w.sample(f.family, f.value(&m), label{"member", m.Name})
		}
	}
}
