// Package backup owns the file that an online backup is: writing it from a running
// store and catalog, verifying it, and making a data directory of it.
// docs/internals/file-formats.md lists its entries.
//
// It calls store, catalog, format and vfs. It has no locks and starts no goroutines.
package backup

import (
	"fmt"
	"hash"
	"hash/crc32"
	"time"
)

// The file is a tar archive, so that any tool can list it. These are its entries in
// order, and the segments come before the last, under their names in the data directory.
const (
	labelName    = "leveret-backup.json"
	catalogName  = "catalog"
	manifestName = "manifest"
	tailName     = "tail"
	checksumName = "checksum" // of every byte before its contents
	// failureName takes the checksum's place if the broker gives up, and holds the reason.
	failureName = "failure"
)

// fileFormat is the version of the archive. The entries have their own.
const fileFormat = 1

// A Label says what a backup is.
type Label struct {
	Format  int       `json:"format"`
	Taken   time.Time `json:"taken"`
	Version string    `json:"leveret_version"`
}

const (
	blockSize    = 512           // a header takes one block, and contents whole blocks
	endSize      = 2 * blockSize // of the zeros that end an archive
	checksumSize = 8
)

func entrySize(contents int64) int64 { return blockSize + (contents+blockSize-1)/blockSize*blockSize }

// newChecksum is for accidents, not forgery. It is the one that processors compute, so it costs the broker little.
func newChecksum() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

func checksumText(sum hash.Hash32) []byte { return fmt.Appendf(nil, "%08x", sum.Sum32()) }
