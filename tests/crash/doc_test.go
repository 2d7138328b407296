// Package crash_test runs the whole broker on a simulated disk, through power
// cuts, faults and damage. Time is simulated too. Flags scale the seeded runs:
//
//	go test ./tests/crash -run TestPowerCuts -cuts 10000
package crash_test
