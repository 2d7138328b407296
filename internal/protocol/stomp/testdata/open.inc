> CONNECT|accept-version:1.1,1.2|host:/|login:guest|passcode:guest
< CONNECTED|server:RabbitMQ/4...|session:SESSION|heart-beat:0,0|version:1.2
