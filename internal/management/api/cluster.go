package api

import (
	"net/http"

	"github.com/leveret-mq/leveret/internal/core/members"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

var errSingleNode = &refusal{http.StatusNotFound, "not_found", "this broker is a single node. To make it a cluster that keeps its data, " +
	"restart it with --node, --peers and --cluster-secret-file, and start the other peers with those flags and empty data directories"}

// inCluster makes a handler of one that needs a cluster.
func (s *server) inCluster(h func(*request, members.Cluster) error) handler {
	return func(r *request) error {
		if s.broker.Cluster == nil {
			return errSingleNode
		}
		return h(r, s.adminFor(r).Audited(s.broker.Cluster))
	}
}

func newMembership(m members.Member) schema.Membership {
	return schema.Membership{
		Address: m.Address, Role: m.Role, Ready: m.Ready(), Problem: m.Trouble(), Lag: m.Lag,
		LastSeen: instant(m.LastSeen), Version: m.Version, MaxLevel: m.MaxLevel,
	}
}

func (s *server) describeCluster(r *request, status members.Status) schema.Cluster {
	c := schema.Cluster{
		ID: status.ID, Node: s.reached(r), Leader: status.Leader, Term: status.Term, Commit: status.Commit, Level: status.Level,
		Majority: status.Majority(), Spare: status.Spare(), Problems: append([]string{}, status.Problems()...),
	}
	for _, m := range status.Members {
		c.Members = append(c.Members, schema.ClusterMember{Name: m.Name, Running: m.Online, Membership: newMembership(m)})
	}
	return c
}

func (s *server) getCluster(r *request, cluster members.Cluster) error {
	return r.reply(s.describeCluster(r, cluster.Status()))
}

func addMember(r *request, cluster members.Cluster) error {
	var body schema.MemberBody
	if err := r.decodeStrictly(&body); err != nil {
		return err
	}
	if body.Address == "" {
		return badRequest(`a member needs an "address", as HOST:PORT`)
	}
	_, known := cluster.Status().Find(r.PathValue("name"))
	return r.stored(!known, cluster.Add(r.Context(), r.PathValue("name"), body.Address))
}

func removeMember(r *request, cluster members.Cluster) error {
	return r.done(cluster.Remove(r.Context(), r.PathValue("name")))
}

// transferLead answers before the handover, which ends this broker and its HTTP connections.
func transferLead(r *request, cluster members.Cluster) error {
	var body schema.Transfer
	if err := r.decodeStrictly(&body); err != nil {
		return err
	}
	to, err := cluster.Transfer(body.Name)
	if err != nil {
		return err
	}
	return writeJSON(r.w, http.StatusAccepted, schema.Transfer{Name: to})
}
