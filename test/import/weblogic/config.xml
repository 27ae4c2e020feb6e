<?xml version="1.0" encoding="UTF-8"?>
<domain xmlns="http://xmlns.oracle.com/weblogic/domain" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
  <name>shop</name>
  <server><name>s1</name><cluster>cluster1</cluster></server>
  <server><name>s2</name><cluster>cluster1</cluster></server>
  <server><name>s3</name><cluster>cluster1</cluster></server>
  <cluster><name>cluster1</name></cluster>
  <migratable-target><name>s3 (migratable)</name><user-preferred-server>s3</user-preferred-server></migratable-target>
  <jms-server><name>jms1</name><target>s1</target><temporary-template-name xsi:nil="true"/></jms-server>
  <jms-server><name>jms2</name><target>s2</target><consumption-paused-at-startup>default</consumption-paused-at-startup></jms-server>
  <jms-server><name>jms3</name><target>s3 (migratable)</target><insertion-paused-at-startup>false</insertion-paused-at-startup></jms-server>
  <saf-agent><name>agent</name><target>s1</target><default-retry-delay-base>5000</default-retry-delay-base></saf-agent>
  <messaging-bridge>
    <name>to-partner</name>
    <source-destination>ours</source-destination>
    <target-destination>theirs</target-destination>
    <selector><![CDATA[total > 100]]> AND region &lt;&gt; 'EU'</selector>
    <quality-of-service>Duplicate-okay</quality-of-service>
  </messaging-bridge>
  <jms-bridge-destination><name>ours</name><destination-jndi-name>jms/orders</destination-jndi-name></jms-bridge-destination>
  <jms-bridge-destination>
    <name>theirs</name>
    <user-password-encrypted>{AES}c2VjcmV0</user-password-encrypted>
    <connection-factory-jndi-name>mqseries.QCF</connection-factory-jndi-name>
    <destination-jndi-name>mqseries.QUEUE1</destination-jndi-name>
  </jms-bridge-destination>
  <jms-system-resource>
    <name>shop</name>
    <target>cluster1,</target>
    <sub-deployment><name>all</name><target>jms1,jms2,jms3</target></sub-deployment>
    <sub-deployment><name>two</name><target>jms1, jms2,</target></sub-deployment>
    <sub-deployment><name>first</name><target>jms1</target></sub-deployment>
    <sub-deployment><name>third</name><target>jms3</target></sub-deployment>
    <sub-deployment><name>careless</name><target>cluster1</target></sub-deployment>
    <sub-deployment><name>saf</name><target>agent</target></sub-deployment>
    <descriptor-file-name>jms/shop-jms.xml</descriptor-file-name>
  </jms-system-resource>
</domain>
