// Uses MQTT.js as a page would. Each function takes the broker's WebSocket URL.
"use strict"

function connect(url, user, options) {
  const client = mqtt.connect(url, { username: user, password: user, reconnectPeriod: 0, timerVariant: "native", ...options })
  const arrived = [], waiting = []
  client.on("message", (_topic, _payload, m) => (waiting.length ? waiting.shift()(m) : arrived.push(m)))
  client.next = () => (arrived.length ? Promise.resolve(arrived.shift()) : new Promise((resolve) => waiting.push(resolve)))
  return new Promise((resolve, reject) => {
    client.on("connect", () => resolve(client))
    client.on("error", (error) => error.code && reject(`refused with ${error.code}`))
    client.on("close", () => reject("no WebSocket"))
  })
}

function signIn(url, user) {
  return connect(url, user, { protocolVersion: 5 }).then((client) => client.endAsync().then(() => "connected"), String)
}

async function features(url, level) {
  const seen = [], topic = `${level}/t`
  const version = { protocolVersion: Number(level), protocolId: level === "3" ? "MQIsdp" : "MQTT" }
  const lasting = () => connect(url, "ann", { ...version, clientId: `page${level}`, clean: false, properties: { sessionExpiryInterval: 60 } })
  const device = await connect(url, "ann", { ...version, will: { topic: `${level}/will`, payload: "gone", qos: 1 } })
  let page = await lasting()
  seen.push(`granted ${(await page.subscribeAsync(`${level}/+`, { qos: 2 }))[0].qos}`)

  const crosses = async (payload, qos) => {
    await device.publishAsync(topic, payload, { qos })
    return page.next()
  }
  let m = await crosses("订单", 0)
  seen.push(`text ${m.payload} with QoS ${m.qos}`)
  m = await crosses(m.payload.constructor.from([255, 0, 1]), 1)
  seen.push(`bytes ${[...m.payload]} with QoS ${m.qos}`)
  const large = "€".repeat(100000)
  m = await crosses(large, 2)
  seen.push(`a large payload is the same: ${m.payload.toString() === large} with QoS ${m.qos}`)

  await page.subscribeAsync("nothing") // so that its last answer has been sent
  await page.endAsync()
  await device.publishAsync(topic, "waited", { qos: 1, retain: true, properties: { userProperties: { k: "v" } } })
  page = await lasting()
  m = await page.next()
  seen.push(`${m.payload}, with the user properties ${JSON.stringify(m.properties?.userProperties) ?? "none"}`)

  await device.endAsync(true)
  seen.push(`will ${(await page.next()).payload}`)
  await page.subscribeAsync(topic)
  seen.push(`retained: ${(await page.next()).retain}`)
  await page.endAsync()
  return seen.join("\n")
}
