"""Declares, publishes and consumes with pika, and prints what came back."""

import sys

import pika

with pika.BlockingConnection(pika.URLParameters(sys.argv[1])) as connection:
    channel = connection.channel()
    channel.exchange_declare("shop", "topic", durable=True)
    channel.queue_declare("orders", durable=True)
    channel.queue_bind("orders", "shop", "order.*")
    channel.confirm_delivery()
    for n, (key, body) in enumerate([("order.new", "first"), ("order.paid", "second"), ("invoice.new", "third")]):
        try:
            channel.basic_publish("shop", key, body, pika.BasicProperties(delivery_mode=2, headers={"n": n}), mandatory=True)
        except pika.exceptions.UnroutableError:
            print("returned", key)
    for method, properties, body in channel.consume("orders"):
        print(method.routing_key, properties.headers["n"], body.decode())
        channel.basic_ack(method.delivery_tag)
        if method.delivery_tag == 2:
            break
    channel.exchange_declare("later", "x-delayed-message", arguments={"x-delayed-type": "fanout"})
    channel.queue_bind("orders", "later")
    channel.basic_publish("later", "", "fourth", pika.BasicProperties(headers={"x-delay": 20}))
    method, properties, body = next(channel.consume("orders"))
    print("delayed", properties.headers["x-delay"], body.decode())
    channel.basic_ack(method.delivery_tag)
