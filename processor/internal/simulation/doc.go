// Package simulation has only tests. They run the real table, registrar, partition, lane and
// checkpoint code against a model of Kafka and of the subscribers, with every fault decided by one
// seed, and hold the guarantees against an account that is kept apart from that code.
//
// EEP_SIM_SEED runs one seed and prints what happens; EEP_SIM_SEEDS says how many to run.
package simulation
