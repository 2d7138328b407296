package history

import "hash/crc32"

// A Key names a series for good: an object that is deleted and declared again has another.
// Its top bits are its kind.
type Key uint64

// A Kind is a sort of object. The values are stored, and order the entries of a frame.
type Kind uint8

// The kinds.
const (
	StoredQueue Kind = iota
	TransientQueue
	StoredExchange
	TransientExchange
	DefaultExchange // whose id is its virtual host's
	VHost
	wholeBroker
)

const (
	kindShift = 61
	nameBits  = 16

	brokerKey = Key(wholeBroker) << kindShift
)

// StoredKey returns the key of an object that has an id in the catalog. A catalog that is repaired or
// recovered may give an id out again, so a hash of the names is part of the key.
func StoredKey(kind Kind, id int64, vhost, name string) Key {
	names := uint16(crc32.ChecksumIEEE([]byte(vhost + "\x00" + name)))
	return Key(kind)<<kindShift | Key(id)<<nameBits | Key(names)
}

// TransientKey returns a new key for an object that ends with this broker.
func (r *Recorder) TransientKey(kind Kind) Key {
	return Key(kind)<<kindShift | Key(r.lastTransient.Add(1))
}

func (k Key) kind() Kind { return Kind(k >> kindShift) }

func (k Key) isQueue() bool { return k.kind() <= TransientQueue }

// A tick samples one rank after another, since each adds its changes to the next.
const ranks = 3

func (k Key) rank() int { return max(0, int(k.kind())-int(DefaultExchange)) }
