package members

// A Process is what a node's operating system and runtime say of it. Members send it to one another as JSON.
type Process struct {
	PID        int `json:"pid"`
	Processors int `json:"processors"`
	Goroutines int `json:"goroutines"`
	Runnable   int `json:"runnable"` // goroutines that wait for a processor
	// Both are 0 on a system that does not tell.
	OpenFiles int `json:"open_files"`
	MaxFiles  int `json:"max_files"`

	// The memory alarm is raised when Live is over Watermark, which is 0 if there is no memory limit.
	Live      int64 `json:"live"`
	Watermark int64 `json:"watermark"`
	Allocated int64 `json:"allocated"` // what the runtime has from the system, garbage and free space included
	Resident  int64 `json:"resident"`  // Allocated, on a system that does not tell
}
