package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/cli/inspect"
	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

var (
	errMemberDamaged = errors.New("this member's copy is damaged. While the others are a majority, empty its data directory and start it, and it fetches a new copy. " +
		"Otherwise see 'leveret cluster recover --help'")
	errMemberRepair = errors.New("this is the directory of a cluster's member, and a repair would make its copy differ from the others. " +
		"Empty it and start the node, and it fetches a new copy. If no other member has the data, run 'leveret cluster recover' first")
	errMemberPassword = errors.New("this is the directory of a cluster's member, and a reset would make its copy differ from the others. " +
		"Use 'leveret user password' on the running cluster. If no administrator can sign in, start this node with --definitions and a file such as " +
		`{"users": [{"name": "rescue", "password": "a new password", "tags": ["administrator"]}]}, and the cluster adds that user`)
)

// examineMember prints what a stopped member's directory holds, with any damage in its log, definitions or messages.
func (s *session) examineMember(disk vfs.FS) (node string, damaged bool, err error) {
	found, err := cluster.Examine(disk)
	var inData error
	if err == nil {
		inData, err = inspect.CheckMember(disk)
	}
	if err != nil {
		return "", false, fmt.Errorf("cannot check %s: %w", disk.Path("."), err)
	}
	rows := [][]string{{"Directory", disk.Path(".")}, {"Cluster", orDash(found.Cluster)}, {"Node", orDash(found.Node)}}
	if found.LastTerm != 0 { // or the log cannot be read
		rows = append(rows,
			[]string{"Members", strings.Join(found.Members, ", ")},
			[]string{"Last term", strconv.FormatUint(found.LastTerm, 10)},
			[]string{"Last index", strconv.FormatUint(found.LastIndex, 10)},
		)
	}
	for _, damage := range []error{found.Damage, inData} {
		if damage != nil {
			rows, damaged = append(rows, []string{"Damaged", inspect.Describe(damage)}), true
		}
	}
	return found.Node, damaged, writeTable(s.stdout, rows)
}

func (c *checkData) checkMember(s *session, disk vfs.FS) error {
	if c.Repair {
		return errMemberRepair
	}
	_, damaged, err := s.examineMember(disk)
	switch {
	case err != nil:
		return err
	case damaged:
		return errMemberDamaged
	}
	_, err = fmt.Fprintln(s.stdout, "no damage: this is the directory of a cluster's member")
	return err
}
