<?xml version="1.0" encoding="UTF-8"?>
<weblogic-jms xmlns="http://xmlns.oracle.com/weblogic/weblogic-jms">
  <quota name="small">
    <bytes-maximum>9223372036854775807</bytes-maximum>
    <messages-maximum>5000</messages-maximum>
  </quota>
  <template name="careful">
    <delivery-params-overrides><priority>7</priority><redelivery-delay>600000</redelivery-delay></delivery-params-overrides>
    <delivery-failure-params>
      <error-destination>errors</error-destination>
      <redelivery-limit>2</redelivery-limit>
      <expiration-policy>Redirect</expiration-policy>
    </delivery-failure-params>
    <quota>small</quota>
    <thresholds><bytes-high>1048576</bytes-high><bytes-low>-1</bytes-low><messages-high>4000</messages-high><messages-low>1000</messages-low></thresholds>
  </template>
  <destination-key name="newest"><sort-order>Descending</sort-order></destination-key>
  <connection-factory name="Shop">
    <default-targeting-enabled>true</default-targeting-enabled>
    <jndi-name>jms/Shop</jndi-name>
    <default-delivery-params><default-time-to-live>60000</default-time-to-live><default-unit-of-order>.System</default-unit-of-order></default-delivery-params>
    <client-params><client-id-policy>Unrestricted</client-id-policy><messages-maximum>25</messages-maximum></client-params>
    <load-balancing-params><server-affinity-enabled>false</server-affinity-enabled></load-balancing-params>
  </connection-factory>
  <foreign-server name="MQJNDI">
    <foreign-destination name="MQ_QUEUE1"><local-jndi-name>mqseries.QUEUE1</local-jndi-name><remote-jndi-name>QUEUE_1</remote-jndi-name></foreign-destination>
    <foreign-connection-factory name="MQ_QCF">
      <local-jndi-name>mqseries.QCF</local-jndi-name>
      <remote-jndi-name>QCF</remote-jndi-name>
      <username>weblogic_jms</username>
      <password-encrypted>{AES}c2VjcmV0</password-encrypted>
    </foreign-connection-factory>
    <initial-context-factory>com.sun.jndi.fscontext.RefFSContextFactory</initial-context-factory>
    <connection-url>file:/MQJNDI/</connection-url>
    <jndi-property><key>java.naming.security.credentials</key><value>c2VjcmV0</value></jndi-property>
  </foreign-server>
  <queue name="errors"><sub-deployment-name>first</sub-deployment-name><jndi-name>jms/errors</jndi-name></queue>
  <queue name="big">
    <sub-deployment-name>third</sub-deployment-name>
    <insertion-paused-at-startup>true</insertion-paused-at-startup>
    <production-paused-at-startup>true</production-paused-at-startup>
    <maximum-message-size>1048576</maximum-message-size>
  </queue>
  <topic name="news"><sub-deployment-name>careless</sub-deployment-name><destination-key>newest</destination-key></topic>
  <distributed-queue name="weighted">
    <load-balancing-policy>Random</load-balancing-policy>
    <distributed-queue-member name="errors"/>
    <distributed-queue-member name="m2"><weight>3</weight><physical-destination-name>big</physical-destination-name></distributed-queue-member>
  </distributed-queue>
  <uniform-distributed-queue name="orders">
    <sub-deployment-name>all</sub-deployment-name>
    <template>careful</template>
    <delivery-params-overrides><priority>-1</priority></delivery-params-overrides>
    <jndi-name>jms/orders</jndi-name>
    <forward-delay>30</forward-delay>
  </uniform-distributed-queue>
  <uniform-distributed-topic name="prices">
    <sub-deployment-name>two</sub-deployment-name>
    <forwarding-policy>Partitioned</forwarding-policy>
    <saf-export-policy>None</saf-export-policy>
  </uniform-distributed-topic>
  <saf-imported-destinations name="hq">
    <sub-deployment-name>saf</sub-deployment-name>
    <saf-queue name="sales"><remote-jndi-name>jms/sales</remote-jndi-name><local-jndi-name>sales</local-jndi-name></saf-queue>
    <saf-queue name="late"><remote-jndi-name>late</remote-jndi-name><saf-error-handling>never</saf-error-handling></saf-queue>
    <jndi-prefix>hq/</jndi-prefix>
    <saf-remote-context>hq</saf-remote-context>
    <saf-error-handling>keep</saf-error-handling>
    <use-saf-time-to-live-default>true</use-saf-time-to-live-default>
  </saf-imported-destinations>
  <saf-remote-context name="hq">
    <saf-login-context><loginURL>t3://127.0.0.1:7001</loginURL><username>shop</username><password-encrypted>{AES}c2VjcmV0</password-encrypted></saf-login-context>
  </saf-remote-context>
  <saf-error-handling name="keep"><policy>Redirect</policy><saf-error-destination>late</saf-error-destination></saf-error-handling>
  <saf-error-handling name="never"><policy>Always-Forward</policy></saf-error-handling>
</weblogic-jms>
