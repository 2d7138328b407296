// Uses each feature of RabbitMQ's JavaScript stream client, and prints what it sees.
//
//	node stream_features.js HOST:PORT
//
// It signs in as guest, and deletes the streams that it makes. Any broker should print stream_features.txt, as RabbitMQ 4.2 does.
"use strict"
const { randomUUID } = require("node:crypto")
const { setTimeout: sleep } = require("node:timers/promises")
const { connect, Offset } = require("rabbitmq-stream-js-client")
const { CompressionType } = require("rabbitmq-stream-js-client/dist/compression")

const [hostname, port] = process.argv[2].split(":")
const prefix = `leveret-test-${randomUUID()}`
const dial = () => connect({ hostname, port: Number(port), username: "guest", password: "guest", vhost: "/" })
const say = (...words) => console.log(words.join(" ").replaceAll(prefix, "P"))

// The caller's timeout ends a wait that never does.
async function until(holds) {
  while (!(await holds())) await sleep(5)
}

async function publisher(client, params, filter) {
  const p = await client.declarePublisher(params, filter)
  let confirmed = 0
  p.on("publish_confirm", (err, ids) => {
    if (err) throw new Error(`publish error ${err}`)
    confirmed += ids.length
  })
  p.confirmed = async (send) => {
    const before = confirmed
    await send
    await p.flush()
    await until(() => confirmed > before)
  }
  p.words = async (words, options) => {
    for (const word of words.split(" ")) await p.confirmed(p.send(Buffer.from(word), options))
  }
  return p
}

async function read(client, count, params) {
  const messages = []
  const consumer = await client.declareConsumer({ offset: Offset.first(), ...params }, (m) => void messages.push(m))
  await until(() => messages.length >= count)
  await client.closeConsumer(consumer.extendedId)
  return messages
}

const bodies = (messages) => messages.map((m) => m.content).join(" ")
const located = (messages) => messages.map((m) => `${m.offset}:${m.content}`).join(" ")

const features = {
  async offsets(client, stream) {
    await (await publisher(client, { stream })).words("a b c")
    say("first", located(await read(client, 3, { stream })))
    say("offset", located(await read(client, 2, { stream, offset: Offset.offset(1n) })))
    say("last", located(await read(client, 1, { stream, offset: Offset.last() })))
    say("time", located(await read(client, 3, { stream, offset: Offset.timestamp(new Date(Date.now() - 60_000)) })))
    const stats = await client.streamStatsRequest(stream)
    say("stats", stats.firstChunkId, stats.committedChunkId)
  },

  async properties(client, stream) {
    const p = await publisher(client, { stream })
    await p.confirmed(p.send(Buffer.from("body"), {
      messageProperties: { messageId: "m", contentType: "text/plain" },
      applicationProperties: { text: "t", number: 7 },
      messageAnnotations: { "x-note": "n" },
    }))
    const [m] = await read(client, 1, { stream })
    say(m.content, m.messageProperties.messageId, m.messageProperties.contentType, JSON.stringify([m.applicationProperties, m.messageAnnotations]))
  },

  async deduplication(client, stream) {
    const p = await publisher(client, { stream, publisherRef: "p" })
    for (const id of [1n, 2n, 2n, 1n, 5n]) await p.confirmed(p.basicSend(id, Buffer.from(`${id}`)))
    say(located(await read(client, 3, { stream })), "last id", await p.getLastPublishingId())
  },

  async subBatches(client, stream) {
    const p = await publisher(client, { stream })
    const batch = (words) => words.split(" ").map((word) => ({ content: Buffer.from(word) }))
    await p.confirmed(p.sendSubEntries(batch("a b"), CompressionType.None))
    await p.confirmed(p.sendSubEntries(batch("c d"), CompressionType.Gzip))
    say(bodies(await read(client, 4, { stream }))) // this client counts a sub-batch's offsets from 0
  },

  async storedOffsets(client, stream) {
    const consumer = await client.declareConsumer({ stream, consumerRef: "c", offset: Offset.next() }, () => {})
    say("before:", await consumer.queryOffset().catch((e) => e.message))
    await consumer.storeOffset(4n)
    await until(() => consumer.queryOffset().then(() => true, () => false))
    say("after:", await client.queryOffset({ reference: "c", stream }))
  },

  async filters(client, stream) {
    const p = await publisher(client, { stream }, (m) => (`${m.content}` === "none" ? undefined : `${m.content}`))
    // Short messages might be let through between wanted ones.
    await p.words("red green none red", { applicationProperties: { padding: "p".repeat(4096) } })
    const filter = (value, matchUnfiltered) => ({ values: [value], matchUnfiltered, postFilterFunc: () => true })
    say("red", located(await read(client, 2, { stream, filter: filter("red", false) })))
    say("green or none", located(await read(client, 2, { stream, filter: filter("green", true) })))
  },

  async singleActiveConsumer(client, stream) {
    const seen = []
    const join = (label, offset) => client.declareConsumer(
      { stream, consumerRef: "c", singleActive: true, offset: Offset.next(), consumerUpdateListener: async () => offset },
      (m) => void seen.push(`${label}:${m.content}`))
    const first = await join("first", Offset.first())
    await join("second", Offset.offset(1n))
    await (await publisher(client, { stream })).words("a b")
    await until(() => seen.length >= 2)
    await client.closeConsumer(first.extendedId)
    await until(() => seen.length >= 3)
    say(...seen)
  },

  async superStream(client, stream) {
    const superStream = `${stream}-super`
    await client.createSuperStream({ streamName: superStream }, ["us", "eu"])
    say(await client.queryPartitions({ superStream }), "eu is", await client.routeQuery({ superStream, routingKey: "eu" }))
    const p = await client.declareSuperStreamPublisher({ superStream, routingStrategy: "key" }, (content) => content)
    for (const key of ["eu", "us", "eu"]) await p.send(Buffer.from(key), {})
    const seen = []
    const consumer = await client.declareSuperStreamConsumer({ superStream }, (m) => void seen.push(`${m.offset}:${m.content}`))
    await until(() => seen.length >= 3)
    say(...seen.sort())
    await consumer.close()
    await p.close()
    await client.deleteSuperStream({ streamName: superStream })
  },

  async deletion(client, stream) {
    const doomed = `${stream}-doomed`
    await client.createStream({ stream: doomed, arguments: { "max-age": "1h", "max-length-bytes": 1_000_000 } })
    let update
    ;(await client.declarePublisher({ stream: doomed })).on("metadata_update", (u) => (update = u.metadataInfo))
    await client.deleteStream({ stream: doomed })
    await until(() => update)
    const [metadata] = await client.queryMetadata({ streams: [doomed] })
    say("update", update.code, update.stream, "metadata", metadata.responseCode)
  },
}

async function main() {
  for (const [name, feature] of Object.entries(features)) {
    say(`# ${name}`)
    const [owner, client, stream] = [await dial(), await dial(), `${prefix}-${name}`]
    await owner.createStream({ stream })
    await feature(client, stream)
    await client.close()
    await owner.deleteStream({ stream })
    await owner.close()
  }
}

main().then(() => process.exit(0), (err) => {
  console.error(err)
  process.exit(1)
})
