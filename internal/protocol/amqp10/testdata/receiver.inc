> attach {"Handle":1,"Receiver":true,"Source":{"Address":"/queues/q"}}
< attach Handle=1 Source=/queues/q
