//go:build !linux

package cli

import (
	"context"
	"io"
)

// awaitReader cannot ask how much of a pipe is unread here, so written counts as read.
func awaitReader(context.Context, io.Writer) error { return nil }
