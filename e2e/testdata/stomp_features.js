// Uses @stomp/stompjs as a page would. Each function takes the broker's WebSocket URL.
"use strict"

// An inbox is a callback whose values can be awaited in turn.
function inbox() {
  const arrived = [], waiting = []
  const take = (value) => (waiting.length ? waiting.shift()(value) : arrived.push(value))
  take.next = () => (arrived.length ? Promise.resolve(arrived.shift()) : new Promise((resolve) => waiting.push(resolve)))
  return take
}

function connect(brokerURL, user, callbacks) {
  const client = new StompJs.Client({ brokerURL, connectHeaders: { login: user, passcode: user }, reconnectDelay: 0, ...callbacks })
  client.activate()
  return client
}

function signIn(url, user) {
  return new Promise((resolve) => {
    const client = connect(url, user, {
      onConnect: () => client.deactivate().then(() => resolve("connected")),
      onStompError: (frame) => resolve(frame.headers.message),
      onWebSocketError: () => resolve("no WebSocket"),
    })
  })
}

async function features(url) {
  const seen = []
  const events = inbox(), messages = inbox()
  const client = connect(url, "ann", { onConnect: events, onStompError: events, onWebSocketClose: events, onUnhandledMessage: messages })
  seen.push(`version ${(await events.next()).headers.version}`)

  const destination = "/queue/browser"
  const acked = async () => {
    const m = await messages.next()
    m.ack()
    return m
  }
  client.subscribe(destination, messages, { ack: "client-individual" })
  const large = "€".repeat(100000)
  client.publish({ destination, body: "订单", headers: { k: "a:b\\d", persistent: "true" } })
  client.publish({ destination, binaryBody: new Uint8Array([255, 0, 1]) })
  client.publish({ destination, body: large, skipContentLengthHeader: true })
  const text = await acked()
  seen.push(`text ${text.body} with the header ${text.headers.k}`)
  seen.push(`bytes ${(await acked()).binaryBody}`)
  const refused = await messages.next()
  seen.push(`a large body is the same: ${refused.body === large}`)
  refused.nack()
  seen.push(`redelivered ${(await acked()).headers.redelivered}`)

  for (const [body, end] of [["aborted", "abort"], ["committed", "commit"]]) {
    const transaction = client.begin()
    client.publish({ destination, body, headers: { transaction: transaction.id } })
    transaction[end]()
  }
  seen.push((await acked()).body)

  client.publish({ destination, body: "ping", headers: { "reply-to": "/temp-queue/replies" } })
  client.publish({ destination: (await acked()).headers["reply-to"], body: "pong" })
  seen.push((await messages.next()).body)

  client.publish({ destination: "/exchange/none" })
  const error = await events.next()
  seen.push(`${error.headers.message}: ${error.body}`)
  seen.push(`closed with ${(await events.next()).code}`)
  return seen.join("\n")
}
