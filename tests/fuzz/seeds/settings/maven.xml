<?xml version="1.0" encoding="UTF-8"?>
<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
  <servers><server><id>m</id><password>hunter2</password></server></servers>
  <mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url>https://maven.example/r</url></mirror></mirrors>
</settings>
