// Package bench runs workloads against brokers side by side, over AMQP, the native
// protocol or the stream protocol, and checks that each message arrives once. It owns
// the queues and exchanges that it declares, and removes them. It calls client,
// amqpclient, streamclient and the wire formats, and never the broker.
//
// A [Plan] is made of trials: one workload, on one target, once. A trial speaks
// through connections, and its watchdog is the only timeout: when a trial fails
// or stalls, every connection is dropped, which ends every wait.
//
// There are two locks, a ledger's and a latency's, taken in that order.
package bench
