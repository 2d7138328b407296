// Package wake tells a goroutine that there is work for it.
package wake

// Up wakes the goroutine that reads c, which has a buffer of one. It never blocks, and several calls may wake it once.
func Up(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
