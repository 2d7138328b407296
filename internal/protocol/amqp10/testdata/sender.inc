> attach {"SettleMode":2,"Target":{"Address":"q","Durable":1}}
< attach Receiver=true SettleMode=2 Target=q MaxMessageSize=16777216
< flow Credit=256
