package topology

import "hash/maphash"

// outgoing are an exchange's bindings. They are found by a hash, since their identities would take more memory than they do.
type outgoing struct {
	byHash   map[uint64]*binding
	collided map[bindingKey]*binding // those whose hash another had first
}

var bindingSeed = maphash.MakeSeed()

func (k bindingKey) hash() uint64 { return maphash.Comparable(bindingSeed, k) }

func (o *outgoing) count() int { return len(o.byHash) + len(o.collided) }

func (o *outgoing) find(k bindingKey) *binding {
	if b := o.byHash[k.hash()]; b != nil && b.identity() == k {
		return b
	}
	return o.collided[k]
}

func (o *outgoing) add(b *binding) {
	if hash := b.identity().hash(); o.byHash[hash] == nil {
		o.byHash = with(o.byHash, hash, b)
	} else {
		o.collided = with(o.collided, b.identity(), b)
	}
}

func (o *outgoing) remove(b *binding) {
	if hash := b.identity().hash(); o.byHash[hash] == b {
		delete(o.byHash, hash)
	} else {
		delete(o.collided, b.identity())
	}
	if o.count() == 0 { // a map gives no memory back
		*o = outgoing{}
	}
}

func (o *outgoing) all(yield func(*binding) bool) {
	for _, b := range o.byHash {
		if !yield(b) {
			return
		}
	}
	for _, b := range o.collided {
		if !yield(b) {
			return
		}
	}
}
