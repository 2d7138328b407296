package spec

import "slices"

// IsQueueArgument reports whether a declare checks the argument of that name. It is for a
// protocol in which a queue's arguments come mixed with a message's headers.
func IsQueueArgument(name string) bool {
	return name == argQueueType || name == argAutoDeleteWhen || name == filterSizeArgument.name ||
		slices.ContainsFunc(queueArguments, func(a argument) bool { return a.name == name })
}
