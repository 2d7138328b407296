// Uses AMQP 1.0 through rhea. It takes HOST:PORT, and prints amqp10_features.txt.
const { once } = require("events");
const rhea = require("rhea");

const [host, port] = process.argv[2].split(":");
const connection = rhea.connect({ host, port, username: "guest", password: "guest", idle_time_out: 4000, reconnect: false });

async function openSender(address) {
  const sender = connection.open_sender(address);
  await once(sender, "sendable");
  return sender;
}

async function send(sender, message) {
  sender.send(message);
  return Promise.race(["accepted", "released", "rejected"].map((outcome) => once(sender, outcome).then(() => outcome)));
}

async function receive(receiver) {
  receiver.add_credit(1);
  return (await once(receiver, "message"))[0];
}

const show = (m) => `${m.subject} ${m.application_properties.n} ${m.body.text} ${m.first_acquirer ? "first" : "again"}`;

async function main() {
  const receiver = connection.open_receiver({ source: { dynamic: true, capabilities: ["temporary-queue"] }, credit_window: 0, autoaccept: false });
  await once(receiver, "receiver_open");
  const sender = await openSender(receiver.source.address);

  console.log("sent:", await send(sender, { body: { text: "二" }, subject: "order", application_properties: { n: 7 }, durable: true }),
    await send(sender, { body: rhea.message.data_section(Buffer.alloc(300000)) }));
  const nowhere = await openSender("/exchanges/amq.direct/nowhere");
  console.log("unroutable:", await send(nowhere, { body: "lost" }));
  const [refused] = await once(connection.open_receiver({ source: "/queues/missing", credit_window: 0 }), "receiver_error");
  console.log("missing queue:", refused.receiver.error.condition);

  let got = await receive(receiver);
  console.log("received:", show(got.message));
  got.delivery.release();
  await send(nowhere, { body: "" }); // so that new credit is not ahead of the release
  got = await receive(receiver);
  console.log("after a release:", show(got.message));
  got.delivery.accept();
  got = await receive(receiver);
  console.log("large:", got.message.body.content.length.toString(), "bytes");
  got.delivery.accept();

  for (const body of "ab") await send(sender, { body });
  const bodies = [];
  receiver.on("message", (context) => bodies.push(context.message.body));
  receiver.add_credit(10);
  receiver.drain_credit();
  await once(receiver, "receiver_drained");
  console.log("drained:", ...bodies);
  connection.close();
}

main();
