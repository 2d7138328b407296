"""A Celery application for the migration test, and as a program its publisher.

The publisher sends numbered tasks without pause. Each line of its input is a broker to send to from then on.
At the end of its input it prints how many were confirmed.
"""

import os
import select
import sys

import kombu
from celery import Celery

QUEUE_TYPE = os.environ["QUEUE_TYPE"]

if QUEUE_TYPE == "quorum":  # Celery before 5.5 asks for a global prefetch, which such a queue refuses
    kombu.Connection.qos_semantics_matches_spec = True


def application(broker):
    app = Celery("tasks", broker=broker)
    app.conf.update(
        task_default_queue="work",
        task_queues=[kombu.Queue("work", kombu.Exchange("work"), "work", queue_arguments={"x-queue-type": QUEUE_TYPE})],
        task_acks_late=True,
        broker_transport_options={"confirm_publish": True},
    )
    return app


app = application(os.environ["BROKER"])


@app.task(name="note")
def note(number):
    with open(os.environ["DONE"], "a") as done:
        print(number, file=done)


if __name__ == "__main__":
    sent = 0
    while True:
        app.send_task("note", [sent])
        sent += 1
        if select.select([sys.stdin], [], [], 0.02)[0]:
            broker = sys.stdin.readline().strip()
            if not broker:
                break
            app = application(broker)
    print(sent)
