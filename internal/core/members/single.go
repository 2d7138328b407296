package members

import (
	"cmp"
	"os"
)

// SingleNodeName returns the name of a node that is in no cluster.
func SingleNodeName() string {
	host, _ := os.Hostname() // empty if it cannot be told
	return "leveret@" + cmp.Or(host, "localhost")
}
