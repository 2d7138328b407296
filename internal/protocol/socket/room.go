package socket

// This file is how much output a socket takes: of deliveries, which can wait in their
// queues, and of replies, for which the reader waits. See also [outputBudget].

const (
	// maxDeliveries is how much output may wait before deliveries are refused.
	maxDeliveries = 256 << 10
	// maxReplies is how much other output may wait before the reader does.
	maxReplies = 1 << 20
	// smallOutput is what a socket may hold however tight the budget is.
	smallOutput = 2 << 10
	// assumedRoom stands in for the kernel's room where that cannot be asked.
	assumedRoom = 32 << 10
)

// admit reports whether there is room for a delivery. If not, onRoom is called
// once there is. The caller holds the lock.
func (o *output) admit(size int) bool {
	budget := o.budget
	// A writer may be waiting for the lock of the queue that makes this offer, so the kernel's room would not help.
	if o.ended || o.next.size() >= maxDeliveries || o.writing && budget.tight() {
		o.refused = true
		return false
	}
	if budget.gathered.Load() >= budget.limit {
		if !o.awaitsBudget {
			o.awaitsBudget = true
			budget.enqueue(o)
		}
		return false
	}
	if budget.tight() && !o.fitsKernel(size) {
		err := o.awaitKernel()
		if err == nil { // if it cannot wait, going over the budget is better than never delivering
			return false
		}
	}
	if o.needsLease(size) {
		lease := o.leaseDelivery(size)
		if lease == nil {
			return false
		}
		c := o.open()
		c.leases = append(c.leases, lease)
	}
	return true
}

// awaitKernel has onRoom called once the kernel may have more room.
func (o *output) awaitKernel() (err error) {
	switch {
	case o.kernelRoom > 0: // output that is on its way takes it, and the writer calls onRoom
		o.refused = true
	case !o.awaitsBudget:
		err = o.budget.watcher.watch(o)
		o.awaitsBudget = err == nil
	}
	return err
}

// fitsKernel reports whether the kernel would take all output and so much more at once.
// A message of any size fits by itself if there is room at all, or a large one would never go.
func (o *output) fitsKernel(size int) bool {
	whole := o.fitsWhole(size)
	alone := o.sending+o.next.size() <= smallOutput && o.kernelRoom > 0
	return whole || alone
}

// fitsWhole is fitsKernel with no exception for a message that is alone.
func (o *output) fitsWhole(size int) bool {
	if o.kernelRoom == 0 {
		o.kernelRoom = kernelRoom(o.socket.conn)
	}
	return o.sending+o.next.size()+size <= o.kernelRoom
}

func (o *output) backlogged() bool {
	return o.replies > maxReplies || o.replies > smallOutput && o.budget.tight() && !o.fitsKernel(0)
}

// Backlogged reports whether the reader should stop and call Throttle.
func (s *Socket) Backlogged() bool {
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	return s.out.backlogged()
}

// Throttle makes the reader wait while the peer asks for replies faster than it takes them.
func (s *Socket) Throttle() error {
	o := &s.out
	o.mu.Lock()
	if !o.backlogged() {
		o.mu.Unlock()
		return nil
	}
	return o.awaitTaken()
}

// awaitTaken is the reader's wait for the writer to take the next chunk. It unlocks the output.
func (o *output) awaitTaken() error {
	s, taken := o.socket, make(chan struct{})
	o.taken = taken
	o.mu.Unlock()
	s.in.endLease() // others do not wait for a peer that will not read
	s.Flush()
	select {
	case <-taken:
		return nil
	case <-s.Interrupted():
		return s.Cause()
	}
}
