> SASL
< SASL
< sasl-mechanisms Names=[PLAIN]
> sasl-init | user guest guest
< sasl-outcome
> AMQP
< AMQP
