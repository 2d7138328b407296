//go:build !amd64

package format

// intactFours leaves all records to [Intact].
func intactFours([]byte, uint32) int { return 0 }
