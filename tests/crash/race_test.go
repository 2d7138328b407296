//go:build race

package crash_test

// The race detector makes each case many times slower, so only every stride-th case is run.
const stride = 30
