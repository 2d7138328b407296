// Package leveretpb holds the messages of Leveret's native protocol, generated
// from proto/leveret.proto. It calls nothing else in Leveret. Applications use
// package client; this one is for those that speak the protocol themselves.
package leveretpb

//go:generate go run -C .. github.com/bufbuild/buf/cmd/buf@v1.75.0 generate
