package format

import "golang.org/x/sys/cpu"

// maxShortRecord leaves longer records to package crc32, which works on three parts of each at once.
const maxShortRecord = 2 << 10

// intactFours is [Intact] for short records, four at a time, so it may return less. Each step of a
// checksum waits for the one before, and the processor can work on the other three meanwhile.
func intactFours(b []byte, seed uint32) (intact int) {
	var parts [4][]byte
	for cpu.X86.HasSSE42 {
		end, shortest := intact, maxShortRecord
		for i := range parts {
			size := claimedSize(b[end:])
			if size == 0 || size > maxShortRecord {
				return intact
			}
			parts[i] = b[end+lengthAt : end+size]
			end, shortest = end+size, min(shortest, size-lengthAt)
		}
		if mismatches(&parts, shortest&^7, seed) != 0 {
			break
		}
		intact = end
	}
	return intact
}

// mismatches returns 0 if each part's checksum is the four bytes before it. Each has at least common bytes, a multiple of 8.
//
//go:noescape
func mismatches(parts *[4][]byte, common int, seed uint32) uint32
