/** What needs the options or classes of Qpid JMS. */
package waybill.interop.qpid;
