"""Uses Paho as a device and its service would: sensors.py HOST:PORT VERSION TRANSPORT."""

import queue
import socket
import sys

import paho.mqtt.client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

address, version, transport = sys.argv[1:]
host, port = address.split(":")
root = f"{version}-{transport}/"


class Client(mqtt.Client):
    """One with a lasting session, whose callbacks can be awaited in turn."""

    def __init__(self, name, will=None):
        settings = {"client_id": root + name, "protocol": getattr(mqtt, version), "transport": transport}
        connecting = {}
        if version == "MQTTv5":
            connecting = {"clean_start": False, "properties": Properties(PacketTypes.CONNECT)}
            connecting["properties"].SessionExpiryInterval = 60
        else:
            settings["clean_session"] = False
        if hasattr(mqtt, "CallbackAPIVersion"):
            settings["callback_api_version"] = mqtt.CallbackAPIVersion.VERSION2
        super().__init__(**settings)
        self.answers, self.messages = queue.Queue(), queue.Queue()
        self.on_connect = lambda _client, _data, flags, *_: self.answers.put(flags)
        self.on_subscribe = lambda _client, _data, _id, codes, *_: self.answers.put(getattr(codes[0], "value", codes[0]))
        self.on_message = lambda _client, _data, message: self.messages.put(message)
        self.username_pw_set("guest", "guest")
        self.ws_set_options(path="/ws")
        if will:
            self.will_set(root + will, "gone", qos=1)
        self.connect(host, int(port), **connecting)
        self.loop_start()
        flags = self.answers.get()
        self.resumed = bool(flags["session present"] if isinstance(flags, dict) else flags.session_present)

    def send(self, topic, payload, qos, retain=False):
        self.publish(root + topic, payload, qos, retain).wait_for_publish()

    def listen(self, topic, qos):
        self.subscribe(root + topic, qos)
        return self.answers.get()

    def show_next(self):
        m = self.messages.get()
        print(m.topic.removeprefix(root), m.payload.decode(), f"qos={m.qos}" + " retained" * m.retain)

    def leave(self):
        self.listen("nothing/more", 0)  # so that its last answer has been sent
        self.disconnect()
        self.loop_stop()


service, device = Client("service"), Client("device", will="will")
print("granted", service.listen("+", 2))
for qos in range(3):
    device.send("live", qos, qos)
    service.show_next()
service.leave()

device.send("waited", "订单", 2, retain=True)
service = Client("service")
print("session present:", str(service.resumed).lower())
service.show_next()

device.on_disconnect = lambda client, *_: client.disconnect()  # or it would connect again
getattr(device.socket(), "_socket", device.socket()).shutdown(socket.SHUT_RDWR)
service.show_next()

late = Client("late")
late.listen("waited", 1)
late.show_next()
